"""Every public callable has a full numpydoc docstring, by the checks in pyproject.toml."""

import importlib
import inspect
import pkgutil
import tomllib
from pathlib import Path

import pytest
from numpydoc.validate import get_validation_checks, validate

import skbiofuse

PYPROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
CHECKS = get_validation_checks(set(PYPROJECT["tool"]["numpydoc_validation"]["checks"]))
# The command line exports no Python names; its help is tested in tests/cli.
PACKAGES = [m.name for m in pkgutil.iter_modules(skbiofuse.__path__) if m.ispkg and m.name != "cli"]


def is_ours(value):
    return (inspect.isclass(value) or inspect.isfunction(value)) and value.__module__.startswith(
        "skbiofuse."
    )


def public_callables(package):
    """Yield the dotted name of each exported class and function, and of our public methods."""
    module = importlib.import_module(f"skbiofuse.{package}")
    for name in module.__all__:
        exported = getattr(module, name)
        if not is_ours(exported):
            continue
        yield f"{module.__name__}.{name}"
        if inspect.isclass(exported):
            for method, value in inspect.getmembers(exported, inspect.isroutine):
                if not method.startswith("_") and is_ours(getattr(value, "__func__", value)):
                    yield f"{module.__name__}.{name}.{method}"


@pytest.mark.parametrize("package", PACKAGES)
def test_public_docstrings_are_complete(package):
    names = list(public_callables(package))
    assert names
    faults = [
        f"{name}: {code} {message}"
        for name in names
        for code, message in validate(name)["errors"]
        if code in CHECKS
    ]
    assert not faults, "\n".join(faults)


def test_inherited_methods_and_class_methods_are_found():
    assert "skbiofuse.scoring.ChamferScorer.enroll" in public_callables("scoring")
    assert "skbiofuse.base.FrameSets.concatenate" in public_callables("base")
