"""The largest captures that are read. All are well above real use."""

import math
from numbers import Real
from typing import Any

from ...base import InputError

MAX_AUDIO_SECONDS = 2 * 3600
MAX_AUDIO_SAMPLES = 400_000_000  # per channel: over an hour at 96 kHz
SAMPLE_RATES = (4_000, 384_000)
MAX_PIXELS = 120_000_000
MAX_VIDEO_FRAMES = 500_000  # over two hours at 60 frames a second


def check_audio_size(n_samples: float, rate: Any, name: str) -> None:
    """Refuse a recording that is too long, or whose sample rate is implausible."""
    min_rate, max_rate = SAMPLE_RATES
    if not (isinstance(rate, int | Real) and min_rate <= float(rate) <= max_rate):
        raise InputError(f"{name}a sample rate of {rate} Hz is outside {min_rate} to {max_rate} Hz")
    max_seconds = min(MAX_AUDIO_SECONDS, MAX_AUDIO_SAMPLES / float(rate))
    if (seconds := n_samples / float(rate)) > max_seconds:
        raise InputError(
            f"{name}{math.ceil(seconds)} s of audio is over the limit of {max_seconds:.0f} s"
        )


def check_image_size(n_pixels: float, name: str) -> None:
    """Refuse an image or a video frame that is too large."""
    if n_pixels > MAX_PIXELS:
        raise InputError(f"{name}more than {MAX_PIXELS // 10**6} megapixels")


def check_frame_count(n_frames: int, name: str) -> None:
    """Refuse a video or an animation that is too long."""
    if n_frames > MAX_VIDEO_FRAMES:
        raise InputError(f"{name}more than {MAX_VIDEO_FRAMES:,} frames")
