"""How often ``check_speech`` refuses real speech, and synthetic music.

python -m benchmarks.speech_presence [FILE ...]

Each FILE is a recording of music, of which every 4 s is tested too.
"""

import sys

import numpy as np
from scipy import signal

from skbiofuse import UnusableCaptureError
from skbiofuse.io import load_audio
from skbiofuse.speech import add_noise, check_speech

from .common import DATA, show

RATE = 16000
TIME = np.arange(4 * RATE) / RATE
TRAINING_CORPORA = ("world", "people", "background-voices", "devices")
TEST_CORPORA = ("wild", "studio")
MIXTURE_COUNT = 300


def synthesize_tone(pitch, n_harmonics=6):
    """Return a harmonic tone, from its pitch in Hz at each sample."""
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    return sum(np.sin(k * phase) / k * (k * pitch < RATE / 2) for k in range(1, n_harmonics + 1))


def make_melody(rng, intervals=(0,), decay=6, vibrato=0, base_pitch=220):
    """Return random notes or chords. ``decay`` is per second, and the rest are in semitones."""
    note_length = rng.choice([3200, 4000, 8000])
    notes = np.repeat(rng.integers(0, 15, len(TIME) // note_length), note_length)
    notes = notes + vibrato * np.sin(2 * np.pi * 5.5 * TIME)
    tones = sum(synthesize_tone(base_pitch * 2 ** ((notes + i) / 12)) for i in intervals)
    return tones * np.exp(-decay * (np.arange(len(TIME)) % note_length) / RATE)


def make_siren(rng):
    sweep = signal.sawtooth(2 * np.pi * rng.choice([0.2, 0.5, 1, 3]) * TIME, 0.5)
    return synthesize_tone(rng.uniform(600, 1000) * 1.4**sweep, n_harmonics=4)


def make_beeps(rng):
    tone = synthesize_tone(np.full(len(TIME), rng.uniform(300, 2400)))
    return tone * (TIME * rng.uniform(1, 5) % 1 < 0.5) + rng.normal(0, 0.01, len(TIME))


MUSIC_GENERATORS = {
    "melody": make_melody,
    "chords": lambda rng: make_melody(rng, intervals=(0, 4, 7), decay=3, base_pitch=130),
    "sustained notes": lambda rng: make_melody(rng, decay=0, vibrato=0.1),
    "ringtone": lambda rng: make_melody(rng, decay=15, base_pitch=660),
    "siren": make_siren,
    "beeps": make_beeps,
}


def load_corpus(name):
    paths = sorted(p for p in (DATA / name).rglob("*") if p.suffix in (".flac", ".opus", ".ogg"))
    return [samples - samples.mean() for samples in map(load_audio, paths)]


def count_refusals(name, clips):
    causes = []
    for clip in clips:
        try:
            check_speech(clip)
            causes.append("")
        except UnusableCaptureError as error:
            causes.append(error.cause)
    return {
        "audio": name,
        "clips": len(causes),
        "refused %": 100 * np.mean([bool(cause) for cause in causes]),
        "as music %": 100 * np.mean(["music" in cause for cause in causes]),
    }


def measure(music_paths):
    rng = np.random.default_rng(0)

    def draw(clips):
        return [clips[index] for index in rng.integers(len(clips), size=MIXTURE_COUNT)]

    def mix_all(clips, noises, snr):
        pairs = zip(draw(clips), draw(noises), strict=True)
        return [add_noise(clip, noise, snr, random_state=rng) for clip, noise in pairs]

    def reverberate(clips):
        pairs = zip(draw(clips), draw(rooms), strict=True)
        return [signal.fftconvolve(clip, room)[: len(clip)] for clip, room in pairs]

    speech, rooms, noises = [], load_corpus("rooms"), load_corpus("training-noise")
    for name in (*TRAINING_CORPORA, *TEST_CORPORA):
        yield count_refusals(name, clips := load_corpus(name))
        speech += draw(clips) if name in TRAINING_CORPORA else []
    music = {name: [make(rng) for _ in range(50)] for name, make in MUSIC_GENERATORS.items()}
    if tracks := [load_audio(path) for path in music_paths]:
        music["recorded"] = [c for t in tracks for c in np.array_split(t, len(t) // len(TIME) or 1)]
    all_music = [clip for clips in music.values() for clip in clips]
    yield count_refusals("speech, 1 s", [clip[len(clip) // 2 :][:RATE] for clip in draw(speech)])
    yield count_refusals("speech in rooms", reverberate(speech))
    backgrounds = {"white noise": ["white"], "training-noise": noises, "music": all_music}
    for name, sources in backgrounds.items():
        for snr in (10, 0, -8):
            yield count_refusals(f"speech in {name}, {snr} dB", mix_all(speech, sources, snr))
    for name, clips in music.items():
        yield count_refusals(name, clips)
    yield count_refusals("music in rooms, 20 dB", mix_all(reverberate(all_music), ["pink"], 20))
    yield count_refusals("music in pink noise, 0 dB", mix_all(all_music, ["pink"], 0))


if __name__ == "__main__":
    show(measure(sys.argv[1:]))
