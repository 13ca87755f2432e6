import json
import subprocess
import sys

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from skbiofuse.cli import main
from skbiofuse.cli._common import DECISIONS, CommandGroup, json_option, print_result


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from skbiofuse.cli import main\n"
        "for arguments in [[], *([name] for name in main.commands)]:\n"
        "    main([*arguments, '--help'], standalone_mode=False)\n"
        "print(sorted({'numpy', 'pandas', 'sklearn'} & set(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.count("Usage:") == len(main.commands) + 1
    assert output.endswith("[]\n")


def test_the_package_runs_as_a_module():
    output = subprocess.check_output([sys.executable, "-m", "skbiofuse", "--version"], text=True)
    assert output.startswith("skbiofuse, version")


def test_metrics_imports_nothing_that_it_does_not_need(tmp_path):
    (tmp_path / "scores").write_text("1 0.9\n-1 0.1\n")
    script = (
        "import sys; from skbiofuse.cli import main\n"
        "main(['metrics', sys.argv[1]], standalone_mode=False)\n"
        "print(sorted({'matplotlib', 'scipy', 'skimage', 'sklearn'} & set(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "scores"], text=True)
    assert output.endswith("[]\n")


@pytest.mark.parametrize("command", main.commands.values(), ids=main.commands)
def test_every_command_has_json_and_explains_its_options(command):
    options = [option for option in command.params if isinstance(option, click.Option)]
    assert ["--json"] in [option.opts for option in options]
    assert [option.name for option in options if not option.help] == []


@pytest.mark.parametrize(("error", "traceback"), [(KeyError(), True), (KeyboardInterrupt(), False)])
def test_no_failure_exits_like_a_rejection(error, traceback):
    def fail():
        raise error

    result = CliRunner().invoke(CommandGroup(commands=[click.Command("x", callback=fail)]), ["x"])
    assert (result.exit_code, "Traceback" in result.stderr) == (2, traceback)


def test_json_is_strict(capsys):
    table = pd.DataFrame({"snr": [np.inf, 4], "far": [np.nan, 0.5]})
    result = {"table": table, "names": np.array(["=1+1"]), "ok": np.True_}
    command = json_option(click.Command("x", callback=lambda: print_result(result, "")))
    command(["--json"], standalone_mode=False)
    rows = [{"snr": None, "far": None}, {"snr": 4, "far": 0.5}]
    assert json.loads(capsys.readouterr().out) == {"table": rows, "names": ["=1+1"], "ok": True}


@pytest.mark.parametrize("word", ["--help", "-h", "-hh", "--version", "--trust=leaves:x"])
@pytest.mark.parametrize("command", sorted(DECISIONS & set(main.commands)))
def test_no_typed_word_exits_like_an_acceptance(command, word, tmp_path, monkeypatch):
    (file := tmp_path / "leaves.py").write_text("raise SystemExit(0)")
    monkeypatch.syspath_prepend(tmp_path)
    line = [command, str(file), "--face", *[str(file)] * (2 if command == "match" else 1)]
    for position in range(len(line) + 1):
        result = CliRunner().invoke(main, [*line[:position], word, *line[position:]])
        assert result.exit_code == 2, result.output
    assert CliRunner().invoke(main, [command, "--help"]).exit_code == 0


@pytest.mark.parametrize(
    "arguments", [["X"], ["-X"], ["info", "X"], ["info", "--X"], ["metrics", "F"]]
)
def test_control_characters_never_reach_the_terminal(arguments, tmp_path):
    (file := tmp_path / "a\x1b]0;b\x07").write_text("not \x1b]0;scores\x07")
    arguments = [str(file) if word == "F" else word.replace("X", file.name) for word in arguments]
    result = CliRunner().invoke(main, arguments, color=True)
    assert result.exit_code == 2
    assert result.output.replace("\n", "").isprintable()
