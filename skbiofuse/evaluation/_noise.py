"""Noisy copies of recordings, each seeded by its own audio."""

import os
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from ..base import InputError, is_missing, sample_indices
from ..io import load_audio
from ..speech import NOISES, check_snr, draw_noise, make_mixtures, mix

SAMPLE_RATE = 16000
_N_FINGERPRINT_SAMPLES = 256


def with_noise(X: Any, noise: Any, snr: float, random_state: Any = 0) -> pd.DataFrame:
    """Return a copy of the samples with noise added to the ``audio`` column.

    A capture's noise depends only on its audio and on ``random_state``, not on its row. So the
    claims of one probe share one noisy copy, which is the one that :func:`noise_sweep` uses.

    Parameters
    ----------
    X : DataFrame or list of dicts
        The samples. A bare audio array is taken to be at 16 kHz.
    noise : str, path or array
        As for :func:`skbiofuse.speech.add_noise`.
    snr : float
        In dB, over each whole clip.
    random_state : int or RandomState, default=0
        Seeds the noise.

    Returns
    -------
    DataFrame
        Its audio cells are ``(samples, 16000)`` pairs.
    """
    X = check_audio_table(X)
    check_snr(snr)
    captures, codes = factorize_captures(X["audio"])
    source, seed = load_noise(noise), draw_seed(random_state)
    cells = (next(make_noisy_versions([capture], [source], [snr], seed))[0] for capture in captures)
    return X.assign(audio=np.fromiter(cells, dtype=object)[codes])


def make_noisy_versions(
    captures: Sequence[Any], sources: Sequence[Any], snrs: Sequence[float], seed: int
) -> Iterator[list[Any]]:
    """Yield a noisy cell per capture, for each noise source and then each SNR.

    Each capture is decoded once, and its noise is drawn and analysed once for all SNRs.
    """

    def make_cells(capture: Any) -> Iterable[Any]:
        if is_missing(capture):
            return [None] * (len(sources) * len(snrs))
        clip = load_audio(capture, SAMPLE_RATE)
        noises = (_draw_clip_noise(clip, source, seed) for source in sources)
        return make_mixtures(clip, noises, snrs, SAMPLE_RATE)

    yield from map(list, zip(*map(make_cells, captures), strict=True))


@dataclass(frozen=True, eq=False)
class NoisyRecording:
    """The samples of `with_noise`, computed only when NumPy converts this object to an array.

    An OpinionTransformer identifies it by its fields, so a cache hit decodes and mixes nothing.
    """

    capture: Any
    source: Any
    snr: float
    seed: int

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        clip = load_audio(self.capture, SAMPLE_RATE)
        return np.asarray(
            mix(clip, _draw_clip_noise(clip, self.source, self.seed), self.snr), dtype
        )

    def __iter__(self) -> Iterator[float]:
        yield from np.asarray(self)


def make_noisy_table(
    X: pd.DataFrame, conditions: Sequence[tuple[Any, float]], seed: int
) -> pd.DataFrame:
    """Repeat the rows of ``X`` for each (noise source, SNR), with lazily computed audio cells."""
    captures, codes = factorize_captures(X["audio"])
    cells = (
        capture
        if is_missing(capture) or snr == np.inf
        else (NoisyRecording(capture, source, snr, seed), SAMPLE_RATE)
        for source, snr in conditions
        for capture in captures
    )
    audio = np.fromiter(cells, dtype=object).reshape(len(conditions), -1)[:, codes].ravel()
    rows = np.tile(np.arange(len(X)), len(conditions))
    return X.take(rows).reset_index(drop=True).assign(audio=audio)


def factorize_captures(cells: pd.Series) -> tuple[list[Any], np.ndarray]:
    """Return the distinct cells and each row's index into them; arrays compare by identity."""
    values = cells.tolist()
    keys = (cell if isinstance(cell, str | bytes | Path) else id(cell) for cell in values)
    codes = pd.factorize(np.fromiter(keys, dtype=object))[0]
    return [values[row] for row in np.unique(codes, return_index=True)[1]], codes


def check_audio_table(X: Any) -> pd.DataFrame:
    """Return ``X`` as a DataFrame, or raise unless it has the column ``audio``."""
    X = pd.DataFrame(X)
    if "audio" not in X.columns:
        raise InputError(f"noise is added to the column 'audio', but X has {list(X.columns)}")
    return X


def check_conditions(noises: Any, snrs: Any) -> tuple[dict[str, Any], list[float]]:
    """Return the noise sources by name, with recordings decoded, and the SNRs as floats."""
    if not isinstance(noises, Mapping):
        noises = [noises] if isinstance(noises, str | os.PathLike) else list(noises)
        names = [Path(n).stem if isinstance(n, str | os.PathLike) else "noise" for n in noises]
        if len(set(names)) < len(names):
            raise InputError(f"the noises need distinct names, not {names}; pass a dict of them")
        noises = dict(zip(names, noises, strict=True))
    snrs = np.atleast_1d(snrs).astype(float).tolist()
    for snr in snrs:
        check_snr(snr)
    return {name: load_noise(noise) for name, noise in noises.items()}, snrs


def load_noise(noise: Any) -> Any:
    """Decode a recorded noise; return the name of a generated one unchanged."""
    if isinstance(noise, str) and (noise in NOISES or not os.path.exists(noise)):
        return noise
    return load_audio(noise, SAMPLE_RATE)


def draw_seed(random_state: Any) -> int:
    """Return the seed that all captures' noise derives from."""
    return int(check_random_state(random_state).randint(2**31))


def _draw_clip_noise(clip: np.ndarray, source: Any, seed: int) -> np.ndarray:
    # The fingerprint compares 256 samples with their neighbours in that sequence. A hash of the
    # samples' bytes would change with a decoder's rounding, and so from machine to machine.
    increases = np.diff(clip[sample_indices(len(clip), _N_FINGERPRINT_SAMPLES)]) > 0
    rng = np.random.default_rng([seed, len(clip), zlib.crc32(increases)])
    return draw_noise(source, len(clip), SAMPLE_RATE, rng)
