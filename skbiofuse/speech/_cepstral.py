"""Parameter checks and loading for the two cepstral front ends."""

from numbers import Integral, Real
from typing import Any

from sklearn.utils import check_scalar

from ..base import check_option
from ._presence import require_speech
from ._recording import Recording, check_loading, load_recording
from ._signal import Framing


def check_analysis(front_end: Any) -> Framing:
    """Check the parameters that the cepstral front ends share, and return their framing."""
    check_scalar(front_end.n_cepstra, "n_cepstra", Integral, min_val=1)
    check_option(front_end.vad, "vad", (True, False))
    check_scalar(front_end.vad_threshold, "vad_threshold", Real, min_val=0, max_val=1)
    check_scalar(front_end.preemphasis, "preemphasis", Real, min_val=0, max_val=1)
    check_loading(front_end)
    return Framing.from_seconds(front_end.sample_rate, front_end.frame_length, front_end.frame_step)


def load_speech(front_end: Any, dtype: str, capture: Any) -> Recording:
    """Load a capture. With ``front_end.vad``, normalise it and check that it contains speech."""
    rate = front_end.sample_rate
    recording = load_recording(capture, rate, front_end.min_duration, dtype, clean=front_end.vad)
    if front_end.vad:
        require_speech(recording, rate)
    return recording
