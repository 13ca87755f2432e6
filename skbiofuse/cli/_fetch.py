"""The command that downloads the pretrained networks' weights."""

from pathlib import Path

import click

from ._common import DIRECTORY, Command, json_option, print_result


@click.command(cls=Command)
@click.argument("directory", required=False, type=DIRECTORY)
@click.option(
    "--only",
    type=click.Choice(["audio", "face"]),
    help="Fetch only the speaker network (28 MB) or the face networks (26 MB).",
)
@json_option
def fetch(directory: Path | None, only: str | None) -> None:  # numpydoc ignore=PR01
    """Download the pretrained networks' weights from their makers.

    They go to DIRECTORY, else to the one that SKBIOFUSE_WEIGHTS names, else to your cache.
    Files that are already there are checked and kept. The path of each file is printed.
    """
    from ..neural import fetch_weights

    paths = fetch_weights(directory, only or ("audio", "face"))
    print_result({"files": paths}, "\n".join(map(str, paths)))
