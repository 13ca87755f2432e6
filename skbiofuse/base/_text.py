"""Normalise and escape users' text, for comparison and for messages."""

import re
import unicodedata

# C0 and C1 controls, line and paragraph separators, overrides of the writing direction, and the
# surrogates that stand for undecodable bytes in a file name. Zero-width joiners are kept,
# because Persian and Indic names need them.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_TEXT_LENGTH = 300
_SUFFIX_LENGTH = 24


def abbreviate_text(text: str) -> str:
    """Replace text of over 300 characters, which may encode a capture, by its length and end."""
    if len(text) <= _MAX_TEXT_LENGTH:
        return text
    return f"<{len(text):,} characters>...{text[-_SUFFIX_LENGTH:]}"


def describe_value(value: object) -> str:
    """Return a user's value for a message, without the content of a capture.

    Parameters
    ----------
    value : object
        A name or a parameter, in whose place a user may have passed a capture.

    Returns
    -------
    str
        The type of an array or a long value, and otherwise the ``repr``.

    Examples
    --------
    >>> describe_value("ann"), describe_value(bytes(1000))
    ("'ann'", '<bytes>')
    """
    if getattr(value, "ndim", 0) or len(text := repr(value)) > _MAX_TEXT_LENGTH:
        return f"<{type(value).__name__}>"
    return text


def printable(text: object, *, multiline: bool = False) -> str:
    r"""Replace control characters with their escape sequences, so that no terminal interprets them.

    Parameters
    ----------
    text : object
        A name, a path or a message. It is converted with ``str``.
    multiline : bool, default=False
        Whether to keep line breaks.

    Returns
    -------
    str
        The text, with every other character unchanged.

    Examples
    --------
    >>> print(printable("Zoë\x1b[2J"))
    Zoë\x1b[2J
    """
    lines = str(text).split("\n") if multiline else [str(text)]
    return "\n".join(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], line) for line in lines)


def normalize_name[T](name: T) -> T | str:
    r"""Return the Unicode normal form (NFC) of a name, which all its equivalent forms share.

    A keyboard and a macOS file name encode the same accented letter in different ways.

    Parameters
    ----------
    name : str or number
        A person's name. A number is returned as it is.

    Returns
    -------
    str or number
        The form in which to compare names.

    Examples
    --------
    >>> normalize_name("Zoe\u0308") == "Zo\u00eb"
    True
    """
    return unicodedata.normalize("NFC", name) if isinstance(name, str) else name
