"""A quality measure for occluded eyes."""

from typing import Any

import numpy as np

from ..base import check_captures
from ._cropper import FaceCropper
from ._pixels import resize
from ._quality import FaceQualityTransformer

_SIZE = (56, 46)
_EYE_ROWS, _CHEEK_ROWS = slice(24, 29), slice(34, 38)
_EYE_COLUMNS = np.r_[9:19, 27:37]


class EyeVisibilityTransformer(FaceQualityTransformer):
    """Measure how visible the eyes are: the log ratio of their brightness to the cheeks'.

    Sunglasses lower it. They make different people look alike, which a calibrator must know.
    Crops are taken as by :class:`FaceQualityTransformer`.

    Parameters
    ----------
    n_jobs : int, optional
        Threads that find the faces.

    Examples
    --------
    >>> from skimage import data
    >>> face = data.astronaut()[60:172, 178:270, 1] / 255
    >>> shaded = face.copy()
    >>> shaded[32:54, 12:80] *= 0.5
    >>> clear, dark = EyeVisibilityTransformer().transform([face, shaded])
    >>> bool(clear[0] > dark[0])
    True
    """

    def transform(self, X: Any) -> np.ndarray:
        """Measure each capture.

        Parameters
        ----------
        X : sequence of captures
            Photos, videos or crops; None for a missing capture.

        Returns
        -------
        ndarray of shape (n_captures, 1)
            The log ratio; NaN where a capture is missing or unusable.
        """
        crops = FaceCropper(n_jobs=self.n_jobs).transform(check_captures(self, X, reset=False))
        strips = resize(crops.frames, _SIZE)[..., _EYE_COLUMNS] + 0.02
        eyes, cheeks = (strips[:, rows].mean(axis=(1, 2)) for rows in (_EYE_ROWS, _CHEEK_ROWS))
        return crops.means(np.log(eyes / cheeks)[:, None])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the column of ``transform``.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        ndarray of shape (1,)
            The name ``eye_visibility``.
        """
        return np.array(["eye_visibility"], dtype=object)
