"""The table of samples that every loader and generator returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from ..base import MODALITIES, normalize_name

Sample = dict[str, Any]


def to_bunch(samples: Sequence[Sample]) -> Bunch:
    """Convert samples to ``data`` and ``target``; a column that no sample fills is left out."""
    names = dict.fromkeys(["session", *MODALITIES, *(name for row in samples for name in row)])
    del names["person"]
    columns = {name: pd.Series([row.get(name) for row in samples], dtype=object) for name in names}
    data = pd.DataFrame({name: cells for name, cells in columns.items() if cells.notna().any()})
    if "session" in data:
        sessions = pd.Series([str(row.get("session") or "") for row in samples])
        # Numbered sessions are numbers, so that 2 sorts before 10.
        are_numbered = sessions.str.fullmatch(r"\d{1,15}(\.0+)?|\d(\.\d+)?[eE]\+?0?\d").all()
        are_numbered = are_numbered and sessions.map(float).map(float.is_integer).all()
        data["session"] = sessions.map(float).astype(int) if are_numbered else sessions
    # macOS spells accents in directory names differently from a keyboard.
    people = [normalize_name(row["person"]) for row in samples]
    return Bunch(data=data, target=np.array(people, dtype=object))
