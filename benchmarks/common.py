"""Where the real data is, and how speed is measured."""

import os
import time
import tracemalloc
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("SKBIOFUSE_DATA", ROOT.parent / "shared" / "data"))
OUT = ROOT / "benchmarks" / "out"


def cpu_seconds(work, repeat=3):
    """The least CPU time of ``repeat`` runs of ``work()``, on one thread."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeat):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    return min(times)


def peak_megabytes(work):
    """The most memory that ``work()`` holds at once, in Python objects and NumPy arrays."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def race(name, ours, peers, repeat=3):
    """Time ``ours()`` beside each of ``peers``, a dict of name: (work, target ratio or None).

    They take turns, so that a slow spell of the machine does not fall on one of them alone.
    """
    works = [ours, *(work for work, _ in peers.values())]
    turns = [[cpu_seconds(work, 1) for work in works] for _ in range(repeat)]
    (seconds, *others), megabytes = map(min, zip(*turns, strict=True)), peak_megabytes(ours)
    for (peer, (_, target)), theirs in zip(peers.items(), others, strict=True):
        yield {
            "work": name,
            "peer": peer,
            "ours_s": seconds,
            "peer_s": theirs,
            "ratio": theirs / seconds,
            "target": target,
            "peak_MB": megabytes,
        }


def show(rows, title=None):
    """Print rows (dicts or a DataFrame) as a table."""
    table = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows))
    if title:
        print(f"\n{title}")
    named = table.index.names != [None]
    print(table.to_string(index=named, float_format="{:.3g}".format, na_rep="-"), flush=True)
