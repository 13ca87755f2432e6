import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from skbiofuse import LogisticFuser
from skbiofuse.evaluation import study_scores
from skbiofuse.io import ScoreTable
from skbiofuse.report import write_study_report, write_sweep_report

ACTUAL, CLAIMED = np.broadcast_arrays(np.arange(12).repeat(4)[:, None], np.arange(10))
GENUINE = CLAIMED == ACTUAL
PEOPLE = [np.char.add("<b>", side.ravel().astype(str)) for side in (CLAIMED, ACTUAL)]


def draw_scores(separation, seed=0):
    return np.random.default_rng(seed).normal(separation * (GENUINE - 0.5))


def check_page(path, n_plots):
    """Check that the page is self-contained and keeps names as text; return its answer."""
    html = path.read_text(encoding="utf-8")
    assert "<script" not in html
    assert "&lt;b&gt;" in html
    assert not re.search(r"<b>[^<]*</t[hd]>|(src|href)=\"(?!data:)", html)
    plots = re.findall(r"base64,([^\"]*)", html)
    assert len(plots) == n_plots
    for plot in plots:
        tags = {node.tag.split("}")[1] for node in ElementTree.XML(base64.b64decode(plot)).iter()}
        assert "path" in tags
        assert "script" not in tags
    return re.search(r'class="answer">(.*?)<', html)[1]


def test_the_page_of_a_study(tmp_path):
    def make_table(seed):
        columns = {
            "<script>": draw_scores(2, seed).ravel(),
            "声 $_$": draw_scores(2, seed + 1).ravel(),
        }
        trials = pd.DataFrame({"claimed": PEOPLE[0], "actual": PEOPLE[1]})
        return ScoreTable(pd.DataFrame(columns), GENUINE.ravel(), trials)

    study = study_scores(make_table(0), make_table(2), {"logistic": LogisticFuser()})
    write_study_report(tmp_path / "page.html", study, {"command": "<script>"})
    answer = check_page(tmp_path / "page.html", n_plots=5)
    assert answer.startswith(
        f"Use logistic, accepting scores above {study.thresholds['logistic']:.6g}"
    )
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Calibration of logistic." in page
    assert "HTER difference from logistic" in page
    assert f"{study.results['frr'].iloc[0]:.2%} false rejections" in answer


@pytest.mark.parametrize("noisy", [True, False])
def test_the_page_of_a_sweep_leads_with_the_least_mean_error(tmp_path, noisy):
    sweep = pd.DataFrame(
        {
            "system": ["brittle", "brittle", "<script>", "<script>"],
            "noise": 2 * ["clean", "white"],
            "snr": 2 * [np.inf, 4],
            "total_error": [0.0, 0.9, 0.1, 0.2],
            "stranger_far": np.nan,
            "n_genuine": 40,
        }
    )
    claims = {
        "brittle": (GENUINE, draw_scores(4), 0.0),
        "<script>": (GENUINE, draw_scores(3), 0.25),
    }
    path = tmp_path / "page.html"
    write_sweep_report(path, sweep if noisy else sweep[::2], claims, {"snrs": (4,)}, people=PEOPLE)
    expected = "&lt;script&gt;, accepting scores above 0.25:" if noisy else "brittle"
    assert check_page(path, n_plots=4 + noisy).startswith(f"Use {expected}")


def test_control_characters_are_escaped_in_text_and_plots(tmp_path):
    name = "a\x1b[2J\x00\u202e"
    trials = pd.DataFrame({"claimed": PEOPLE[0], "actual": PEOPLE[1]}) + name
    study = study_scores(
        ScoreTable(pd.DataFrame({name: draw_scores(2).ravel()}), GENUINE.ravel(), trials)
    )
    write_study_report(tmp_path / "page.html", study, {"command": name})
    assert check_page(tmp_path / "page.html", n_plots=3).startswith(r"a\x1b[2J\x00\u202e")
    assert (tmp_path / "page.html").read_text("utf-8").replace("\n", "").isprintable()
