"""The container that front ends pass to scorers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np


class FrameSets:
    """One set of frames per capture, held in a single contiguous array.

    ``sets[i]`` is the frames of capture ``i``; a slice, mask or index array selects a FrameSets.
    A failed capture has no frames and a reason. ``np.asarray(sets)`` pads the sets with NaN to
    ``(n_captures, max_length, ...)``, without the second axis when ``max_length`` is 1.

    Parameters
    ----------
    frames : ndarray of shape (n_frames, ...)
        The frames of all captures: feature vectors, contour points or images.
    offsets : ndarray of shape (n_captures + 1,)
        Capture ``i`` owns ``frames[offsets[i]:offsets[i + 1]]``.
    reasons : sequence of str, optional
        Why each capture failed; empty for those that did not.

    Attributes
    ----------
    source_steps : tuple of transformers
        The fitted steps whose ``fit_transform`` computed these frames from files, if any. A
        scorer applies them to the files of its ``background``.

    Examples
    --------
    >>> sets = FrameSets.from_list([np.ones((3, 2)), np.ones((0, 2))])
    >>> sets.lengths.tolist(), sets[0].shape, sets.reasons.tolist()
    ([3, 0], (3, 2), ['', 'no usable frames'])
    """

    source_steps: tuple[Any, ...] = ()

    def __init__(self, frames: np.ndarray, offsets: Any, reasons: Any = None) -> None:
        self.frames = frames
        self.offsets = np.asarray(offsets, dtype=np.intp)
        self.reasons = np.array([""] * len(self) if reasons is None else reasons, dtype=object)
        self.reasons[(self.lengths == 0) & (self.reasons == "")] = "no usable frames"

    @classmethod
    def from_list(cls, sets: Sequence[np.ndarray], reasons: Any = None) -> FrameSets:
        """Build from one array of frames per capture.

        Parameters
        ----------
        sets : sequence of ndarray of shape (n_frames, ...)
            The frames of each capture. An empty array may have any shape.
        reasons : sequence of str, optional
            Why each capture failed; empty for those that did not.

        Returns
        -------
        FrameSets
            A copy of the frames.
        """
        nonempty_sets = [frames for frames in sets if len(frames)] or sets[:1]
        return cls(np.concatenate(nonempty_sets), np.cumsum([0, *map(len, sets)]), reasons)

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> FrameSets:
        """Build one-frame captures from the rows of an array.

        Parameters
        ----------
        rows : ndarray of shape (n_captures, ...)
            The one frame of each capture.

        Returns
        -------
        FrameSets
            It shares the memory of ``rows``.
        """
        return cls(rows, np.arange(len(rows) + 1))

    @classmethod
    def concatenate(cls, parts: Sequence[FrameSets]) -> FrameSets:
        """Concatenate the captures of several FrameSets, in order.

        Parameters
        ----------
        parts : sequence of FrameSets
            Their frames must have the same shape.

        Returns
        -------
        FrameSets
            All their captures and reasons.
        """
        frames = [part.frames for part in parts if len(part.frames)] or [parts[0].frames]
        offsets = np.concatenate([[0], *(part.lengths for part in parts)]).cumsum()
        return cls(np.concatenate(frames), offsets, np.concatenate([p.reasons for p in parts]))

    def with_frames(self, frames: np.ndarray) -> FrameSets:
        """Return the same captures with each frame replaced by a row of ``frames``.

        Parameters
        ----------
        frames : ndarray of shape (n_frames, ...)
            A row for each of the present frames.

        Returns
        -------
        FrameSets
            The offsets and reasons are unchanged.
        """
        return FrameSets(frames, self.offsets, self.reasons)

    def means(self, values: np.ndarray | None = None) -> np.ndarray:
        """Average over the frames of each capture.

        Parameters
        ----------
        values : ndarray of shape (n_frames, ...), optional
            A row for each frame. By default the frames themselves.

        Returns
        -------
        ndarray of shape (n_captures, ...)
            The means; NaN for a capture with no frames.
        """
        values = self.frames if values is None else values
        lengths = self.lengths
        result = np.full((len(self), *values.shape[1:]), np.nan)
        if (is_usable := lengths > 0).any():
            sums = np.add.reduceat(values, self.offsets[:-1][is_usable], axis=0, dtype=np.float64)
            result[is_usable] = (sums.T / lengths[is_usable]).T
        return result

    @property
    def lengths(self) -> np.ndarray:  # numpydoc ignore=RT01
        """Number of frames in each capture."""
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def dtype(self) -> np.dtype:  # numpydoc ignore=RT01
        """Type of the frames' values."""
        return self.frames.dtype

    @property
    def shape(self) -> tuple[int, ...]:  # numpydoc ignore=RT01
        """Shape of ``np.asarray(self)``."""
        max_length = int(self.lengths.max(initial=0))
        return (len(self), *([] if max_length == 1 else [max_length]), *self.frames.shape[1:])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.frames[a:b] for a, b in zip(self.offsets, self.offsets[1:], strict=False))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) and key[1:] == (Ellipsis,):  # how scikit-learn takes rows
            key = key[0]
        if isinstance(key, int | np.integer):
            row = range(len(self))[key]
            return self.frames[self.offsets[row] : self.offsets[row + 1]]
        rows = np.arange(len(self))[key]
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        if len(rows) and (np.diff(rows) == 1).all():
            frames = self.frames[starts[0] : starts[0] + offsets[-1]]
        else:
            frame_indices = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
            frames = self.frames.take(frame_indices, axis=0)
        return FrameSets(frames, offsets, self.reasons[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        lengths = self.lengths
        is_filled = np.arange(lengths.max(initial=0)) < lengths[:, None]
        dtype = dtype or np.result_type(self.dtype, np.float32)
        padded = np.full(is_filled.shape + self.frames.shape[1:], np.nan, dtype=dtype)
        padded[is_filled] = self.frames
        return padded.reshape(self.shape)

    def __repr__(self) -> str:
        return f"FrameSets({len(self)} captures, frames of shape {self.frames.shape}, {self.dtype})"
