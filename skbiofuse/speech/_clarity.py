"""The quality measures that do not depend on the length of a recording."""

from typing import Any

import numpy as np

from ._quality import SpeechQualityTransformer


class SpeechClarityTransformer(SpeechQualityTransformer):
    """Measure each recording's SNR and voicing, as SpeechQualityTransformer does.

    It omits the duration. A fuser that is trained on clips of one length learns the duration
    as a proxy for the SNR, and would then overweight a long, noisy recording.

    Parameters
    ----------
    sample_rate : int, default=16000
        Rate of bare arrays, to which all else is resampled, in Hz.
    min_duration : float, default=0.2
        A capture with fewer seconds of sound is unusable.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.

    Examples
    --------
    >>> SpeechClarityTransformer().get_feature_names_out().tolist()
    ['snr', 'voicing']
    """

    def transform(self, X: Any) -> np.ndarray:
        """Measure each capture.

        Parameters
        ----------
        X : sequence of captures
            Paths, arrays, or None for a missing capture.

        Returns
        -------
        ndarray of shape (n_captures, 2)
            The SNR in dB and the voicing; NaN for a missing or unusable capture.
        """
        return np.asarray(super().transform(X))[:, ::2]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the column names of `transform`.

        Parameters
        ----------
        input_features : ignored
            Present for scikit-learn's interface.

        Returns
        -------
        ndarray of str
            ``["snr", "voicing"]``.
        """
        return super().get_feature_names_out()[::2]
