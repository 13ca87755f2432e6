"""Write a front end of your own, and let a Verifier fuse it. The people are synthetic."""

import numpy as np
from scipy.signal import welch
from sklearn.pipeline import make_pipeline

from skbiofuse import EmbeddingScorer, UnusableCaptureError, Verifier, datasets, io, recipes
from skbiofuse.base import FrontEnd


class LongTermSpectrum(FrontEnd):
    """One frame per recording: its average log spectrum."""

    def __init__(self, n_fft=256):
        self.n_fft = n_fft

    def _extractor(self):
        return self._compute_spectrum

    def _compute_spectrum(self, capture):
        samples = io.load_audio(capture)
        if len(samples) < self.n_fft or not samples.any():
            raise UnusableCaptureError("no sound")  # rejects this claim, with this reason
        spectrum = np.log(welch(samples, nperseg=self.n_fft)[1] + 1e-20)
        return (spectrum - spectrum.mean())[None]


spectrum = make_pipeline(LongTermSpectrum(), EmbeddingScorer(center=True))
verifier = Verifier([*recipes.default(["face"]).experts, ("spectrum", spectrum, "audio")])

people = datasets.make_people(n_people=8, random_state=0)
first = people.data["session"] == 1
verifier.fit(people.data[first], people.target[first])
attempts = people.data[~first].head(2).to_dict("records")
attempts[1]["audio"] = np.zeros(16000)
print(verifier.explain(attempts, people.target[0]).to_string())
