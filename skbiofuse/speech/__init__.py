"""Speech front ends, noise and quality."""

from ._bandwidth import SpeechBandwidthTransformer
from ._clarity import SpeechClarityTransformer
from ._degrader import SpeechDegrader
from ._lpcc import LPCCTransformer
from ._mfcc import MFCCTransformer
from ._mixture import make_mixtures
from ._noise import NOISES, add_noise, check_snr, draw_noise, mix
from ._presence import check_speech
from ._quality import NoiseQualityTransformer, SpeechQualityTransformer
from ._recording import check_sample_rate, load_sound
from ._signal import Framing
from ._spectra import power_of_two

__all__ = [
    "NOISES",
    "Framing",
    "LPCCTransformer",
    "MFCCTransformer",
    "NoiseQualityTransformer",
    "SpeechBandwidthTransformer",
    "SpeechClarityTransformer",
    "SpeechDegrader",
    "SpeechQualityTransformer",
    "add_noise",
    "check_sample_rate",
    "check_snr",
    "check_speech",
    "draw_noise",
    "load_sound",
    "make_mixtures",
    "mix",
    "power_of_two",
]
