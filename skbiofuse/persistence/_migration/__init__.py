"""Converts the state of earlier formats. Nothing outside this package knows their names.

The classes of those formats resolve to empty records, which receive the stored attributes. Each
function here then builds today's stored form from them, once.
"""

import sys
from types import ModuleType
from typing import Any

from ...base import InputError
from .._storage import FORMAT_VERSION
from . import _format1, _format2

# By their former modules within skbiofuse.verification.
_FORMER_CLASSES = {
    "_decision": ["Decision"],
    "_ensemble": ["Ensemble", "QualityTotals"],
    "_experts": ["ClientRecord", "Expert", "Quality"],
    "_gallery": ["Gallery"],
    "_migration": [],
    "_migration._format1": ["Format1Rule", "Format1State"],
    "_panel": ["Panel"],
    "_roster": ["Roster"],
    "_rule": ["DecisionRule", "Fusion"],
    "_sharing": ["Share"],
    "_state": ["State"],
    "_trials": ["Trials"],
    "_world": ["ChannelDefect", "DevicePrior", "World"],
}


class _Record:
    """Receives the attributes of a class that no longer exists."""

    def __init__(self, *arguments: Any) -> None:
        pass


def migrate_verifier(state: dict[str, Any]) -> dict[str, Any]:
    """Convert the pickled attributes of a Verifier to the current format.

    Parameters
    ----------
    state : dict
        The attributes, of any format.

    Returns
    -------
    dict
        A copy in the current format.

    Raises
    ------
    InputError
        If a newer release stored them.
    """
    if state.get("format_version_", 0) > FORMAT_VERSION:
        raise InputError(
            f"this verifier has format {state['format_version_']}, from a newer skbiofuse "
            f"than this one (format {FORMAT_VERSION}); upgrade to open it"
        )
    if "max_expert_far" in state:
        return dict(state)
    state = (_format1 if "drift" in state else _format2).convert_verifier(state)
    return state | {"format_version_": FORMAT_VERSION} if "model_" in state else state


def migrate_opinion_transformer(state: dict[str, Any]) -> dict[str, Any]:
    """Convert the pickled attributes of an OpinionTransformer to the current format.

    Parameters
    ----------
    state : dict
        The attributes, of any format.

    Returns
    -------
    dict
        A copy in the current format.
    """
    state = {"world": None, "side_information": False} | state
    if isinstance(state.get("gallery_"), _Record):
        state["gallery_"] = _format2.convert_gallery(state["gallery_"])
    return state


def _register_former_classes() -> None:
    """Let pickle and ``load`` find the former classes under their stored names."""
    for module_name, class_names in _FORMER_CLASSES.items():
        module = ModuleType(f"skbiofuse.verification.{module_name}")
        for name in class_names:
            setattr(module, name, type(name, (_Record,), {"__module__": module.__name__}))
        sys.modules[module.__name__] = module


_register_former_classes()
