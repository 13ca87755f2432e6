"""A sequence whose changed copies share most of their storage."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any

from ..base import make_batch_slices

_CHUNK_SIZE = 512


class ChunkedList(Sequence):
    """An immutable list that is held in chunks.

    Enrolment never changes a scorer in place. With a plain list of templates, adding one person
    would then copy and free a reference to everyone; here it copies one chunk.
    """

    def __init__(self, chunks: Iterable[list[Any]]) -> None:
        self.chunks = list(chunks) or [[]]
        self.starts = list(accumulate(map(len, self.chunks), initial=0))

    def __len__(self) -> int:
        return self.starts[-1]

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.chunks)

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        if isinstance(index, range):
            return [self[item_index] for item_index in index]
        chunk = bisect_right(self.starts, index) - 1
        return self.chunks[chunk][index - self.starts[chunk]]


def apply_changes(items: Sequence[Any], changes: Iterable[tuple[int, Any, bool]]) -> ChunkedList:
    """Return a copy with each ``(index, item, replaces)`` applied, in increasing order."""
    chunks = list(items.chunks) if isinstance(items, ChunkedList) else [list(items)]
    chunk_index, start, copied = 0, 0, -1
    for index, item, replaces in changes:
        while chunk_index < len(chunks) - 1 and index >= start + len(chunks[chunk_index]):
            chunk_index, start = chunk_index + 1, start + len(chunks[chunk_index])
        if chunk_index != copied:
            chunks[chunk_index], copied = list(chunks[chunk_index]), chunk_index
        chunks[chunk_index][index - start : index - start + int(replaces)] = [item]
    return ChunkedList(chain.from_iterable(map(_split_chunk, chunks)))


def _split_chunk(chunk: list[Any]) -> list[list[Any]]:
    if len(chunk) <= 2 * _CHUNK_SIZE:
        return [chunk]
    return [chunk[batch] for batch in make_batch_slices(len(chunk), _CHUNK_SIZE)]
