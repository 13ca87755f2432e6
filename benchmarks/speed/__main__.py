"""Time every stage beside its fastest peer: ``python -m benchmarks.speed [area ...]``."""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd

from ..common import OUT, show

AREAS = [m.name for m in pkgutil.iter_modules([str(Path(__file__).parent)]) if m.name[0] != "_"]

rows = []
for area in sys.argv[1:] or AREAS:
    try:
        area_rows = list(import_module(f"benchmarks.speed.{area}").measure())
    except ImportError as error:
        print(f"\n{area}: skipped (see benchmarks/README.md): {error}")
        continue
    show(area_rows, area)
    rows += area_rows
table = pd.DataFrame(rows)
OUT.mkdir(exist_ok=True)
table.to_csv(OUT / "speed.csv", index=False)
below_target = table[table["ratio"] < table["target"].astype(float)]
if len(below_target):
    show(below_target, "Below target")
