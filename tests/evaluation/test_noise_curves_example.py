import runpy
from pathlib import Path

import matplotlib.pyplot as plt

from skbiofuse import evaluation

EXAMPLE = Path(__file__).parents[2] / "examples" / "noise_curves.py"


def test_the_example_shows_the_papers_main_finding(data_dir, tmp_path, monkeypatch):
    assert len(EXAMPLE.read_text("utf-8").splitlines()) <= 40
    monkeypatch.setenv("SKBIOFUSE_DATA", str(data_dir))
    monkeypatch.setattr(evaluation, "SNRS", (-8,))
    monkeypatch.setattr("tempfile.mkdtemp", lambda: tmp_path)
    display = runpy.run_path(str(EXAMPLE))["display"]
    plt.close(display.figure_)
    errors = display.sweep.pivot_table("total_error", "noise", "system")
    assert errors.loc["clean"].max() < 0.08
    noisy = errors.drop("clean")
    assert (noisy["piecewise"] < noisy["fixed"] / 2).all()
    assert (noisy["adaptive"] < noisy["fixed"] / 2).all()
    assert (tmp_path / "noise_curves.png").stat().st_size > 10_000
