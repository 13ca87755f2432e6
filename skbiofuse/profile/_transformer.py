"""The front end for side-view photos."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..base import FrontEnd, UnusableCaptureError
from ..io import load_images
from ._trace import Trace, trace_photo

_MIN_SIDE = 1000  # pixels; a larger photo is decoded at a smaller size


class ProfileTransformer(FrontEnd):
    """Trace the face profile in a side-view photo taken before a plain background.

    The background is the uniform region that fills most of the photo's border, whatever its colour,
    and the head is what differs from it. A generic profile is fitted at each convex point of the
    outline to find the nose. The outline from forehead to chin is then moved onto the photo's edge,
    to a fraction of a pixel, and the parts that hair or glasses hide are left out.

    Each capture gives a set of ``(x, y)`` points from the forehead down. They are in nose lengths
    from the tip of the nose, upright, looking towards positive x, with y pointing down. A photo
    without a profile gives no points and a reason. Of a video or a folder of frames, the frame
    that looks most like a side view is used.

    Parameters
    ----------
    n_jobs : int, optional
        Number of photos traced at once.

    References
    ----------
    Sanderson and Paliwal, "Multi-modal person verification system based on face profiles and
    speech", Proc. ISSPA, 1999, section 2.

    Examples
    --------
    >>> from skbiofuse.datasets import make_people
    >>> photo = make_people(2, 2, modalities=["profile"]).data["profile"][0]
    >>> profiles = ProfileTransformer().transform([photo, np.zeros((200, 200))])
    >>> profiles[0].shape[1], profiles.reasons.tolist()
    (2, ['', 'no profile: nothing stands out from the background'])
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def _extractor(self) -> Callable[[Any], np.ndarray]:
        return _extract_profile

    def _no_frames(self, captures: Any) -> np.ndarray:
        return np.empty((0, 2), dtype=np.float32)


def trace_capture(capture: Any) -> tuple[np.ndarray, Trace]:
    """Return the frame of a capture that looks most like a side view, and its trace.

    Parameters
    ----------
    capture : path, array or list of frames
        As for `skbiofuse.io.load_images`.

    Returns
    -------
    photo : ndarray of shape (rows, columns, 3)
        That frame.
    trace : Trace
        Its segmentation and profile.

    Raises
    ------
    UnusableCaptureError
        If no frame shows a profile.
    """
    traced, failures = [], []
    for photo in load_images(capture, color=True, min_side=_MIN_SIDE):
        try:
            traced.append((photo, trace_photo(photo)))
        except UnusableCaptureError as error:
            failures.append(error)
    if not traced:
        raise failures[0]
    return min(traced, key=lambda pair: pair[1].cost)


def _extract_profile(capture: Any) -> np.ndarray:
    return trace_capture(capture)[1].profile
