"""Options that put pretrained networks in the default system."""

import pkgutil
from typing import Any

import click

from ._common import Decorator, combine_options, format_flag

# What follows each kind's name. The part in brackets may be left out.
_KINDS = {
    "face_embedder": {"dlib": "[:DIRECTORY]", "sface": ":FILE", "arcface": ":FILE"},
    "speech_embedder": {"campplus": "[:DIRECTORY]", "wespeaker": ":FILE", "waveform": ":FILE"},
}


def _list_forms(option: str) -> str:
    forms = [kind + suffix for kind, suffix in _KINDS[option].items()]
    return f"{', '.join(forms)} or python:MODULE:NAME"


def _check_value(_: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    kind, _colon, location = (text or "").partition(":")
    suffix = (_KINDS[str(parameter.name)] | {"python": ":MODULE:NAME"}).get(kind)
    if text is not None and not (suffix and (location or suffix.startswith("["))):
        raise click.BadParameter(f"expected {_list_forms(str(parameter.name))}; got {text!r}")
    return text


def _make_option(name: str, description: str) -> Decorator:
    flag, text = format_flag(name), description.format(_list_forms(name))
    return click.option(flag, metavar="KIND:LOCATION", callback=_check_value, help=text)


embedder_options = combine_options(
    _make_option(
        "face_embedder",
        "A face network, instead of the classical expert: {}. FILE is an ONNX model or "
        "hf://OWNER/REPOSITORY/FILE; NAME is your own embedder or function.",
    ),
    _make_option("speech_embedder", "A speaker network, beside the classical expert: {}."),
)


def build_embedder(specification: str) -> Any:
    """Return the embedder that a value of ``embedder_options`` specifies."""
    from ..neural import CAMPlusPlusEmbedder, DlibFaceEmbedder, OnnxEmbedder

    kind, _, location = specification.partition(":")
    if embedder_class := {"dlib": DlibFaceEmbedder, "campplus": CAMPlusPlusEmbedder}.get(kind):
        return embedder_class(location or None)
    if kind != "python":
        return OnnxEmbedder(location, "audio" if kind == "waveform" else kind)
    embedder = import_object(location)
    if not (callable(embedder) or hasattr(embedder, "transform")):
        raise ValueError(f"{location} is neither an embedder nor a function")
    return embedder


def import_object(name: str) -> Any:
    """Import ``MODULE:NAME``, or raise ``click.BadParameter``."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise click.BadParameter(f"cannot import {name}: {error}") from error
