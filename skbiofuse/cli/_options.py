"""Options that several commands take, and the conversion of their values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..base import MODALITIES, normalize_name
from ._common import (
    EXISTING_FILE,
    EXISTING_PATH,
    Decorator,
    collect_options,
    combine_options,
    json_option,
    print_note,
)
from ._embedders import import_object

if TYPE_CHECKING:
    from ..verification import Verifier


# Of every command that opens a saved verifier.
model_options = combine_options(
    click.option(
        "--trust",
        type=import_object,
        multiple=True,
        metavar="MODULE:NAME",
        help="A class or function of your own that MODEL may hold. Repeatable.",
    ),
    json_option,
)


def _start_workers(jobs: int | None, scheduler: str | None = None) -> int:
    """Return ``n_jobs``. Until the command ends, joblib runs on any Dask ``scheduler``."""
    if jobs == 0:
        raise click.UsageError("--jobs must be at least 1")
    if scheduler:
        from joblib import parallel_config

        from ..base import import_extra

        distributed = import_extra("distributed", "dask", "--scheduler")
        context = click.get_current_context()
        context.with_resource(distributed.Client(scheduler, timeout=10))
        context.with_resource(parallel_config(backend="dask"))
    return jobs or -1


jobs_option = combine_options(
    click.option("--jobs", type=int, metavar="N", help="Threads.  [default: one per core]"),
    collect_options("n_jobs", ["jobs", "scheduler"], _start_workers),
)

worker_options = combine_options(
    jobs_option,
    click.option(
        "--scheduler",
        metavar="ADDRESS",
        help="Run on this Dask cluster, whose workers must see the files at the same paths.",
    ),
)


def make_capture_options(**settings: Any) -> Decorator:
    """Return an option per kind of capture, with ``settings``; they arrive as ``captures``."""
    options = {
        name: (EXISTING_PATH if modality.medium == "image" else EXISTING_FILE, modality.description)
        for name, modality in MODALITIES.items()
    } | {"video": (EXISTING_FILE, "A video that supplies both voice and face.")}
    return combine_options(
        *(
            click.option(f"--{name}", type=path_type, help=text, **settings)
            for name, (path_type, text) in options.items()
        ),
        collect_options("captures", options, dict),
    )


def make_sample(captures: Mapping[str, Path | None]) -> dict[str, Path]:
    """Return the sample for one value of each capture option."""
    from ..io import expand_video

    sample = {name: path for name, path in captures.items() if path}
    if not sample:
        options = ", ".join(f"--{name}" for name in MODALITIES)
        raise click.UsageError(f"give at least one of {options} and --video")
    return expand_video(sample)


def make_samples(captures: Mapping[str, Sequence[Path] | None]) -> list[dict[str, Path]]:
    """Return a sample for each position in the capture options' values; at least one."""
    rows = list(zip_longest(*(paths or () for paths in captures.values()))) or [()]
    return [make_sample(dict(zip(captures, row, strict=False))) for row in rows]


def open_verifier(model: Path, trust: tuple[Any, ...]) -> Verifier:
    """Load a fitted verifier."""
    from ..verification import Verifier, load

    verifier = load(model, trust)
    if not (isinstance(verifier, Verifier) and hasattr(verifier, "classes_")):
        raise ValueError(f"{model} holds a {type(verifier).__name__}, not a fitted Verifier")
    return verifier


@contextmanager
def edit_verifier(model: Path, trust: tuple[Any, ...]) -> Iterator[Verifier]:
    """Yield the verifier in ``model`` under its lock, and save it if the block succeeds."""
    from ..verification import lock, save

    with lock(model):
        yield (verifier := open_verifier(model, trust))
        save(verifier, model, trust)


def find_enrolled_names(verifier: Verifier, names: Iterable[str]) -> list[Any]:
    """Return the people whom typed names stand for; a script may have enrolled numbers."""
    people = {normalize_name(str(p)): p for p in verifier.classes_.tolist()}
    try:
        return [people[normalize_name(name)] for name in names]
    except KeyError as error:
        raise ValueError(f"{error} is not enrolled; skbiofuse info lists who is") from None


def convert_names(verifier: Verifier, names: Any) -> Any:
    """Return typed names as numbers where a script has enrolled numbers; 007 is not 7."""
    from ..base import check_new_names

    are_numbers = all(name.isdecimal() and str(int(name)) == name for name in names)
    if are_numbers and len(verifier.classes_) and verifier.classes_.dtype.kind in "iu":
        return [int(name) for name in names]
    return check_new_names(names, verifier.classes_)


def warn_of_unused_captures(verifier: Verifier, columns: Any) -> None:
    """Warn of each modality in ``columns`` for which ``verifier`` has no expert."""
    for name in MODALITIES:
        if name in columns and name not in verifier.columns_:
            print_note(
                f"Warning: this verifier has no expert for {name} captures, so they are not used"
            )
