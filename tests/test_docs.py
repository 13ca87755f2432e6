"""Every example in the README, the docs and examples/ runs, and prints what its page shows.

An ``output`` block follows a ``python`` block that prints. In a ``console`` block, a command's
output follows that command. As in doctest, whitespace is ignored and ``...`` matches any text.
"""

import doctest
import os
import re
import runpy
import shlex
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from click.testing import CliRunner
from llreval.quick_eval import scoreslabels_2_eer

from skbiofuse import metrics
from skbiofuse.cli import main
from skbiofuse.cli._common import DECISIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROTOCOL = ROOT / "examples" / "trial_protocol.py"
NOISE_CURVES = ROOT / "examples" / "noise_curves.py"  # tests/evaluation runs it on real data
UPLOAD_HANDLER = ROOT / "examples" / "upload_handler.py"  # test_upload_handler.py serves it
BLOCK = re.compile(r"(?ms)^```(python|console)\n(.*?)^```\n+(?:```output\n(.*?)^```)?")
COMMAND = re.compile(r"(?m)^\$ skbiofuse (.*)\n((?:(?!\$ ).*\n)*)")


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def parse_commands(block):
    """Return the arguments and the documented output of each command in a console block."""
    pairs = COMMAND.findall(block.replace("\\\n", ""))
    return [(shlex.split(command, comments=True), output) for command, output in pairs]


def assert_output_matches(actual, expected, source):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    matches = doctest.OutputChecker().check_output(expected, actual, flags)
    assert matches, f"{source}\nis documented to print:\n{expected}\nbut prints:\n{actual}"


def run_page(text):
    namespace = {"__name__": "__main__"}
    for language, code, expected in BLOCK.findall(text):
        if language == "python":
            with redirect_stdout(StringIO()) as stdout:
                exec(code, namespace)
            if expected:
                assert_output_matches(stdout.getvalue(), expected, code)
            continue
        for arguments, expected in parse_commands(code):
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            may_reject = arguments[0] in DECISIONS
            assert result.exit_code <= may_reject, f"{arguments}\n{result.output}"
            if expected:
                assert_output_matches(result.stdout, expected, arguments)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=os.path.basename
)
def test_page(page):
    run_page(page.read_text("utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=os.path.basename)
def test_examples_show_their_output(page):
    for language, code, expected in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            assert expected or "print(" not in code, code
        else:
            assert all(output or args[0] not in DECISIONS for args, output in parse_commands(code))


@pytest.mark.parametrize(
    "text",
    [
        "```python\nprint([True, False])\n```\n\n```output\n[True, True]\n```\n",
        "```console\n$ skbiofuse --version\nanother program\n```\n",
    ],
)
def test_a_wrong_example_fails(text):
    with pytest.raises(AssertionError, match="is documented to print"):
        run_page(text)


@pytest.mark.parametrize(
    "script",
    sorted({*(ROOT / "examples").glob("*.py")} - {PROTOCOL, NOISE_CURVES, UPLOAD_HANDLER}),
    ids=os.path.basename,
)
def test_example(script, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out
    assert not os.listdir(), "examples must not write to the working directory"


def test_the_protocol_writes_scores_on_which_llreval_agrees(data_dir, monkeypatch):
    assert len(PROTOCOL.read_text("utf-8").splitlines()) < 40
    monkeypatch.setenv("SKBIOFUSE_DATA", str(data_dir))
    result = runpy.run_path(str(PROTOCOL))
    assert result["low"] <= result["hter"] <= result["high"] < 0.25
    for name, table in result["trials"].items():
        written = pd.read_csv(
            result["output"] / name / "score.eer", sep=" ", names=["score", "label"]
        )
        labels = (written["label"] == "target").to_numpy(int)
        expected_eer = scoreslabels_2_eer(written["score"].to_numpy(), labels)
        actual_eer = metrics.eer(table["label"], table["score"], convex_hull=True)
        assert actual_eer == pytest.approx(expected_eer, abs=1e-6)


@pytest.mark.parametrize(
    "page", [*PAGES, *(ROOT / "docs" / "results").glob("*.md")], ids=os.path.basename
)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
