"""Speech front ends beside python_speech_features, audioflux and SciPy."""

import audioflux
import numpy as np
import python_speech_features as psf
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import solve_toeplitz

from benchmarks.common import DATA, race, show
from benchmarks.speech import CEPSTRA
from benchmarks.speed import _floors
from skbiofuse.io import load_audio
from skbiofuse.speech import (
    LPCCTransformer,
    MFCCTransformer,
    SpeechDegrader,
    SpeechQualityTransformer,
)

PLAIN = MFCCTransformer(13, deltas=False, n_macv=0, vad=False)
SHORT_FFT = MFCCTransformer(13, deltas=False, n_macv=0, vad=False, n_fft=320)


def load_clips(count, seconds, dtype=np.float32):
    """Return real speech, cut or repeated to one length."""
    paths = sorted(DATA.glob("people/*/*.flac"))[:200]
    speech = np.concatenate([load_audio(path) for path in paths], dtype=dtype)
    return list(np.resize(speech, (count, int(seconds * 16000))))


def compute_psf_mfcc(samples):
    return psf.mfcc(samples, winlen=0.02, ceplifter=0, appendEnergy=False, winfunc=np.hamming)


def make_audioflux_mfcc():
    """Return the extractor, whose plan is built once, outside the timing."""
    mel = audioflux.MelSpectrogram(num=26, samplate=16000, radix2_exp=9, slide_length=160)
    return lambda samples: mel.mfcc(mel.spectrogram(samples), cc_num=13)


def make_fft_peer(seconds):
    """Return the lower bound for a clip of this length, with a frame every 10 ms."""
    task = _floors.make_fft_task(round(100 * seconds) - 1)
    return {"SciPy's FFT alone": (lambda samples: task(), None)}


def compute_lpc_with_scipy(samples):
    frames = sliding_window_view(samples, 320)[::160] * np.hamming(320)
    lags = (np.correlate(frame, frame, "full")[319:332] for frame in frames)
    return [solve_toeplitz(lag[:-1], lag[1:]) for lag in lags if lag[0]]


def map_peers(clips, peers):
    """Apply each of ``peers``, a dict of name: (function of one clip, target), to all clips."""
    return {
        peer: (lambda function=function: [function(samples) for samples in clips], target)
        for peer, (function, target) in peers.items()
    }


def time_stage(name, stage, clips, peers):
    return race(name, lambda: stage.transform(clips), map_peers(clips, peers), repeat=5)


def measure():
    peers = {
        "audioflux": (make_audioflux_mfcc(), 1.5),
        "python_speech_features": (compute_psf_mfcc, 4),
    }
    peers_without_targets = {name: (function, None) for name, (function, _) in peers.items()}
    usual_clips = load_clips(200, 4)
    lower_bound = {
        "window, FFT, filters, log and DCT alone": (_floors.make_cepstra_task(200 * 399, 13), None)
    }
    all_peers = map_peers(usual_clips, peers | make_fft_peer(4)) | lower_bound
    yield from race(
        "plain MFCC, 200 x 4 s", lambda: PLAIN.transform(usual_clips), all_peers, repeat=15
    )
    yield from time_stage(
        "plain MFCC, 200 x 4 s, float64", PLAIN, load_clips(200, 4, np.float64), peers
    )
    yield from time_stage(
        "plain MFCC, 200 x 4 s, n_fft=320", SHORT_FFT, usual_clips, peers_without_targets
    )
    short_clips = load_clips(1000, 0.7)
    yield from time_stage(
        "plain MFCC, 1000 x 0.7 s", PLAIN, short_clips, peers_without_targets | make_fft_peer(0.7)
    )
    yield from time_stage(
        "plain MFCC, 1 x 20 min", PLAIN, load_clips(1, 1200), peers_without_targets
    )
    plain_psf = {"python_speech_features, plain MFCC": (compute_psf_mfcc, None)}
    yield from time_stage("37 values, 200 x 4 s", MFCCTransformer(), usual_clips, plain_psf)
    yield from time_stage("60 values with pitch, 200 x 4 s", CEPSTRA, usual_clips, plain_psf)
    yield from time_stage(
        "speech quality, 200 x 4 s", SpeechQualityTransformer(), usual_clips, plain_psf
    )
    yield from time_stage("degraded copies, 200 x 4 s", SpeechDegrader(), usual_clips, plain_psf)
    lpc = {"solve_toeplitz by frame": (compute_lpc_with_scipy, None)}
    lpcc = LPCCTransformer(vad=False)
    yield from time_stage("LPCC of all frames, 50 x 4 s", lpcc, usual_clips[:50], lpc)
    yield from time_stage("LPCC of all frames, 1 x 3 min", lpcc, load_clips(1, 180), lpc)


if __name__ == "__main__":
    show(measure())
