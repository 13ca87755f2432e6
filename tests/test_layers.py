import subprocess
import sys
from pathlib import Path


def test_imports_go_one_way_and_use_only_exported_names():
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert "3 kept" in result.stdout
