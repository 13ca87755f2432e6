"""Run commands in this process."""

import json

from click.testing import CliRunner

from skbiofuse.cli import main


def run(*arguments, code=0):
    """Run a command, check its exit code and that it shows no traceback, and return its output."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code, "Traceback" in result.output) == (code, False), result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output
