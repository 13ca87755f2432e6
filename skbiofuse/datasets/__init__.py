"""Loaders and generators of people."""

from ._people import load_people, write_people
from ._synthetic import make_people
from ._vidtimit import fetch_vidtimit, is_vidtimit, load_vidtimit, vidtimit_impostors

__all__ = [
    "fetch_vidtimit",
    "is_vidtimit",
    "load_people",
    "load_vidtimit",
    "make_people",
    "vidtimit_impostors",
    "write_people",
]
