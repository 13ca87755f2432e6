"""How well a face capture is likely to be recognised."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from ..base import check_captures
from ._cropper import FaceCropper
from ._pixels import blur, resize

_MEASURES = ("sharpness", "contrast", "evenness")


class FaceQualityTransformer(TransformerMixin, BaseEstimator):
    """Measure the sharpness, contrast and evenness of light of each face; higher is better.

    The measures are taken on the middle of the crop that :class:`FaceCropper` gives, in bands
    of spatial frequency (differences of Gaussians), and are averaged over a video's frames.
    After a :class:`FaceAligner` or :class:`FaceCropper` in a pipeline, that stage's crops are
    measured as they are, with no second search.

    - ``sharpness``: the log ratio of the strengths of a fine and a coarse band. The very finest
      detail is left out, so that sensor noise does not pass for sharpness.
    - ``contrast``: the log strength of the fine band, low for a dim or washed-out face.
    - ``evenness``: minus the spread of the log ratio between the left and right sides' light.

    Parameters
    ----------
    n_jobs : int, optional
        Threads that find the faces.

    Examples
    --------
    >>> from skimage import data, filters
    >>> face = data.astronaut()[60:172, 178:270, 1] / 255
    >>> sharp, soft = FaceQualityTransformer().transform([face, filters.gaussian(face, 3)])
    >>> bool(sharp[0] > soft[0])
    True
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the form of ``X``; no capture is read.

        Parameters
        ----------
        X : sequence of captures
            Photos, videos or crops; None for a missing capture.
        y : None
            Ignored.

        Returns
        -------
        self
            The transformer, which learns nothing.
        """
        check_captures(self, X, reset=True)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Measure each capture.

        Parameters
        ----------
        X : sequence of captures
            Photos, videos or crops; None for a missing capture.

        Returns
        -------
        ndarray of shape (n_captures, 3)
            Sharpness, contrast and evenness; NaN where a capture is missing or unusable.
        """
        captures = check_captures(self, X, reset=False)
        crops = FaceCropper(n_jobs=self.n_jobs).transform(captures)
        faces = resize(crops.frames, (56, 46))
        smooth = [blur(faces, sigma)[:, 10:-6, 7:-7] for sigma in (0.7, 1.4, 2.8, 5.6)]
        fine, coarse = (np.log((smooth[i] - smooth[i + 1]).std(axis=(1, 2)) + 1e-4) for i in (0, 2))
        light = np.log(smooth[2] + 0.02)
        evenness = -(light - light[..., ::-1]).std(axis=(1, 2))
        return crops.means(np.column_stack([fine - coarse, fine, evenness]))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of ``transform``.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        ndarray of shape (3,)
            The names of the measures.
        """
        return np.array(_MEASURES, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
