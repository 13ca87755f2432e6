"""The ``skbiofuse`` command."""

import gc

import click

from .. import __version__
from ._attempts import identify, match, verify
from ._common import CommandGroup
from ._enroll import check, enroll
from ._evaluate import demo, evaluate
from ._fetch import fetch
from ._manage import forget, info, relocate, set_target_far
from ._scores import fuse, metrics
from ._trials import score


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="skbiofuse")
def main() -> None:
    """Verify people by face and voice. Start with: skbiofuse demo.

    Exit codes: 0 done or accepted, 1 rejected or unusable, 2 error.
    """


for commands in (
    (demo, check, enroll, verify, identify, match),
    (forget, set_target_far, info, relocate, fetch),
    (evaluate, score, metrics, fuse),
):
    for command in commands:
        main.add_command(command)


def run() -> None:
    """Run `main` as a whole process, without needless garbage collection.

    Importing SciPy and scikit-learn makes many objects that last until the end. Searching them
    at the start and again at the exit takes longer than verifying an attempt.
    """
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()
