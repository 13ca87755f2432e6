"""The peer for whole systems: the 2003 paper by hand, on python_speech_features and scikit-learn.

It does less than the recipe: no face finding, and no cross-validation, since its fuser learns
from the clean probes.
"""

import numpy as np
import pandas as pd
import python_speech_features as psf
import soundfile
from PIL import Image
from scipy.special import logsumexp
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture


def extract_cepstra(samples):
    static = psf.mfcc(samples, winlen=0.02, numcep=17, winfunc=np.hamming)
    energy, static = static[:, 0], static[:, 1:] - static[:, 1:].mean(axis=0)
    is_speech = energy > np.quantile(energy, 0.3)
    frames = psf.sigproc.framesig(samples, 320, 160)[is_speech]
    correlation = np.fft.irfft(np.abs(np.fft.rfft(frames, 640)) ** 2)
    voicing = correlation[:, 32:257].reshape(-1, 5, 45).max(axis=2) / (correlation[:, :1] + 1e-12)
    return np.hstack([static[is_speech], psf.delta(static, 2)[is_speech], voicing]).astype(
        np.float32
    )


def load_pixels(paths):
    return np.array([np.ravel(Image.open(path).resize((64, 56))) for path in paths], np.float32)


def fit_voices(clips, y):
    features = [extract_cepstra(clip) for clip in clips]
    return [
        GaussianMixture(8, covariance_type="diag", random_state=0).fit(
            np.vstack(
                [frames for frames, is_own in zip(features, y == name, strict=True) if is_own]
            )
        )
        for name in np.unique(y)
    ]


def score_voices(models, clips):
    features = [extract_cepstra(clip) for clip in clips]
    frames, lengths = np.vstack(features), np.array([len(f) for f in features])
    sums = [np.add.reduceat(m.score_samples(frames), lengths.cumsum() - lengths) for m in models]
    return normalize_by_cohort(np.transpose(sums) / lengths[:, None])


def normalize_by_cohort(likelihoods):
    others = 1 - np.eye(likelihoods.shape[1])
    return likelihoods - logsumexp(likelihoods[:, None], b=others / others[0].sum(), axis=2)


def run_protocol(manifest, noises, snrs):
    """Return the total error, clean and in each noise."""
    table = pd.read_csv(manifest)
    for column in ("audio", "face"):
        table[column] = [manifest.parent / path for path in table[column]]
    enrol = table[(table["session"] == 1) & (table["person"] <= "p32")]
    probe, y = table[table["session"] == 2], enrol["person"].to_numpy()
    genuine = (probe["person"].to_numpy()[:, None] == np.unique(y)).ravel()

    pca = PCA(40, random_state=0)
    enrolled = pca.fit_transform(load_pixels(enrol["face"])).reshape(32, 6, 40)
    offsets = pca.transform(load_pixels(probe["face"]))[:, None] - enrolled.mean(axis=1)
    face = normalize_by_cohort(-0.5 * (offsets**2 / enrolled.var(axis=1).mean(axis=0)).sum(axis=2))

    models = fit_voices([soundfile.read(path)[0] for path in enrol["audio"]], y)
    clips = [soundfile.read(path)[0] for path in probe["audio"]]
    rng, rows = np.random.default_rng(0), [score_voices(models, clips)]
    for noise in noises:
        source = rng.normal(size=160_000) if noise == "white" else soundfile.read(noise)[0]
        for snr in snrs:
            added = (np.resize(source, len(clip)) for clip in clips)
            noisy = [
                c + n * c.std() / n.std() / 10 ** (snr / 20)
                for c, n in zip(clips, added, strict=True)
            ]
            rows.append(score_voices(models, noisy))
    rows = [np.column_stack([face.ravel(), speech.ravel()]) for speech in rows]
    fuser = LogisticRegression(class_weight="balanced").fit(rows[0], genuine)
    return [a[~genuine].mean() + 1 - a[genuine].mean() for a in map(fuser.predict, rows)]
