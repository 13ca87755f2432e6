"""Framing and voice activity detection."""

from collections.abc import Iterator
from numbers import Real
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from ..base import UnusableCaptureError, make_batch_slices

FRAMES_PER_BLOCK = 768
DIGITAL_SILENCE = 1e-9  # power, relative to the loudest frame


class Framing(NamedTuple):
    """The length and step of overlapping frames.

    Parameters
    ----------
    length : int
        Samples in a frame.
    step : int
        Samples from the start of one frame to the start of the next.
    """

    length: int
    step: int

    @classmethod
    def from_seconds(cls, sample_rate: int, frame_length: float, frame_step: float) -> Framing:
        """Convert durations to samples, rounding half up as python_speech_features does.

        Parameters
        ----------
        sample_rate : int
            In Hz.
        frame_length, frame_step : float
            In seconds.

        Returns
        -------
        Framing
            The two durations in samples.

        Raises
        ------
        ValueError
            If a duration is over 1 s, or too short for the rate.
        """
        check_scalar(frame_length, "frame_length", Real, min_val=1.5 / sample_rate, max_val=1)
        check_scalar(frame_step, "frame_step", Real, min_val=0.5 / sample_rate, max_val=1)
        return cls(int(frame_length * sample_rate + 0.5), int(frame_step * sample_rate + 0.5))

    def frames(self, samples: np.ndarray, preemphasis: float = 0.0) -> np.ndarray:
        """Split a recording into frames, padding the last with zeros.

        Parameters
        ----------
        samples : ndarray of shape (n_samples,)
            Floating-point audio.
        preemphasis : float, default=0.0
            Coefficient of the filter ``x[n] - preemphasis x[n - 1]``, which is applied first.

        Returns
        -------
        ndarray of shape (n_frames, length)
            The frames. They share memory with one another, but not with ``samples``.
        """
        return self._make_frames(samples, preemphasis, slice(0, self.n_frames(samples)))

    def blocks(self, samples: np.ndarray, preemphasis: float = 0.0) -> Iterator[np.ndarray]:
        """Yield the `frames` of a recording in blocks that are small enough to stay in cache.

        Parameters
        ----------
        samples : ndarray of shape (n_samples,)
            Floating-point audio.
        preemphasis : float, default=0.0
            As for `frames`.

        Yields
        ------
        ndarray of shape (n_frames, length)
            Consecutive frames.
        """
        for rows in make_batch_slices(self.n_frames(samples), FRAMES_PER_BLOCK):
            yield self._make_frames(samples, preemphasis, rows)

    def n_frames(self, samples: np.ndarray) -> int:
        """Count the frames of a recording.

        Parameters
        ----------
        samples : ndarray of shape (n_samples,)
            Audio.

        Returns
        -------
        int
            The length of the result of `frames`.
        """
        return 1 + max(0, -((self.length - len(samples)) // self.step))

    def _make_frames(self, samples: np.ndarray, preemphasis: float, rows: slice) -> np.ndarray:
        n_frames, start = rows.stop - rows.start, rows.start * self.step
        padded = np.empty((n_frames - 1) * self.step + self.length, dtype=samples.dtype)
        source = samples[start : start + len(padded)]
        destination = padded[: len(source)]
        padded[len(source) :] = 0
        if preemphasis and len(source):
            destination[0] = samples[start - 1] * -float(preemphasis) if start else 0
            np.multiply(source[:-1], -float(preemphasis), out=destination[1:])
            destination += source
        else:
            destination[:] = source
        strides = (self.step * padded.itemsize, padded.itemsize)
        return np.ndarray((n_frames, self.length), padded.dtype, padded, strides=strides)


def compute_row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the dot product of each pair of rows, through BLAS."""
    return (left[:, None, :] @ right[:, :, None])[:, 0, 0]


def trim_zeros(samples: np.ndarray) -> np.ndarray:
    """Return a view from the first nonzero sample to the last."""
    if samples[0] and samples[-1]:
        return samples
    nonzero_flags = (samples != 0).tobytes()  # bytes can be searched from either end
    return samples[max(nonzero_flags.find(1), 0) : nonzero_flags.rfind(1) + 1]


def compute_quantiles(values: np.ndarray, *fractions: float) -> np.ndarray:
    """Return the nearest-rank quantiles along the first axis, without np.quantile's overhead."""
    return np.sort(values, axis=0)[[int(fraction * (len(values) - 1)) for fraction in fractions]]


def compute_nonsilent_mask(power: np.ndarray) -> np.ndarray:
    """Return the mask of the frames that are not digital silence."""
    if not (max_power := power.max()):
        raise UnusableCaptureError("the recording is silent")
    return power > DIGITAL_SILENCE * max_power


def detect_speech(power: np.ndarray, threshold: float) -> np.ndarray:
    """Return the mask of the speech frames, by an adaptive energy threshold.

    The threshold is the fraction ``threshold`` of the range, in dB, from the 10th to the 95th
    percentile of the frames' power. It is independent of gain, and some frames pass in any noise.
    """
    nonsilent_mask = compute_nonsilent_mask(power)
    quiet_power, loud_power = compute_quantiles(power[nonsilent_mask], 0.1, 0.95)
    quiet_power = max(quiet_power, 1e-5 * loud_power)  # a noise gate must not move the threshold
    return nonsilent_mask & (
        power >= min(loud_power, quiet_power * (loud_power / quiet_power) ** threshold)
    )
