"""Saving and loading, and the conversion of verifiers that earlier releases stored."""

from ._migration import migrate_opinion_transformer, migrate_verifier
from ._storage import FORMAT_VERSION, check_savable, load, lock, save

__all__ = [
    "FORMAT_VERSION",
    "check_savable",
    "load",
    "lock",
    "migrate_opinion_transformer",
    "migrate_verifier",
    "save",
]
