"""Base class of the stages that turn captures into frames."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._batches import BatchExtractor
from ._errors import InputError, UnusableCaptureError
from ._files import name_of
from ._frames import FrameSets
from ._parallel import make_batch_slices, parallel_map
from ._validation import check_captures, check_frames, contains_files, is_missing

type Extractor = Callable[[Any], np.ndarray] | BatchExtractor

_CAPTURES_PER_JOB = 16


def _record_source_steps(fit_transform: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap ``fit_transform`` to set `FrameSets.source_steps` where its input comes from files."""

    @wraps(fit_transform)
    def fit_transform_and_record(self: Any, X: Any, *args: Any, **params: Any) -> Any:
        output = fit_transform(self, X, *args, **params)
        steps = getattr(X, "source_steps", ())
        if isinstance(output, FrameSets) and (steps or contains_files(X)):
            output.source_steps = (*steps, self)
        return output

    return fit_transform_and_record


class RaggedOutput(TransformerMixin, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Mixin for transformers whose output is not a table, and so cannot become a DataFrame."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__(auto_wrap_output_keys=None)
        if "fit_transform" in vars(cls) or RaggedOutput in cls.__bases__:
            cls.fit_transform = _record_source_steps(cls.fit_transform)

    def set_output(self, *, transform: Any = None) -> Self:
        """Do nothing: captures and frame sets keep their form.

        Parameters
        ----------
        transform : str, optional
            Ignored.

        Returns
        -------
        self
            Unchanged.
        """
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return one column name for the output, so that a Pipeline can name its own.

        Parameters
        ----------
        input_features : array-like of str, optional
            Ignored.

        Returns
        -------
        ndarray of str, shape (1,)
            The class's name in lower case.
        """
        return np.array([type(self).__name__.lower()], dtype=object)


class FrontEnd(RaggedOutput, BaseEstimator):
    """Base of the stages that turn each capture, on its own, into a set of frames.

    A subclass implements ``_extractor``. It learns nothing in ``fit``, which lets a Verifier
    extract each capture once for all its folds; one that does learn sets the ``requires_fit``
    tag. A missing or unusable capture yields no frames and a reason.
    """

    def _extractor(self) -> Extractor:
        """Check the parameters and return the function from one capture to its frames.

        That function raises UnusableCaptureError for a capture without a voice or face, and
        InputError for one that cannot be read. A `BatchExtractor` may replace it, for speed.
        """
        raise NotImplementedError

    def _extractor_for(self, captures: Any) -> Extractor:
        """Return the extractor for these captures, where it depends on their form."""
        return self._extractor()

    def _no_frames(self, captures: Any) -> np.ndarray:
        """Return the frames of a failed capture: none, but of the usual shape and type."""
        return np.empty((0, 0), dtype=np.float32)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and the form of ``X``; no capture is read.

        Parameters
        ----------
        X : sequence of captures, or array of shape (n_captures, length)
            Files, arrays, or None for a missing capture.
        y : None
            Ignored.

        Returns
        -------
        self
            The checked stage.
        """
        self._extractor()
        check_captures(self, X, reset=True)
        return self

    def transform(self, X: Any) -> FrameSets:
        """Extract the frames of each capture.

        Parameters
        ----------
        X : sequence of captures, or array of shape (n_captures, length)
            Files, arrays, or None for a missing capture.

        Returns
        -------
        FrameSets
            A set of frames per capture; an empty one, with its reason, where it failed.
        """
        check_is_fitted(self)
        captures = check_captures(self, X, reset=False)
        return self._extract_all(captures, self._extractor_for(captures))

    def _extract_all(self, captures: Any, extract: Extractor) -> FrameSets:
        extractor = extract if isinstance(extract, BatchExtractor) else BatchExtractor(extract)
        jobs = [
            (rows.start, captures[rows])
            for rows in make_batch_slices(len(captures), _CAPTURES_PER_JOB)
        ]
        extract_batch = partial(_extract_batch, extractor, self._no_frames(captures))
        results = parallel_map(
            extract_batch, jobs, getattr(self, "n_jobs", None), type(self).__name__
        )
        sets, reasons = zip(*(pair for batch in results for pair in batch), strict=True)
        return FrameSets.from_list(sets, reasons)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.transformer_tags.preserves_dtype = []
        return tags


def _extract_batch(
    extractor: BatchExtractor, no_frames: np.ndarray, job: tuple[int, Any]
) -> list[tuple[np.ndarray, str]]:
    start, captures = job
    input_reasons = captures.reasons if isinstance(captures, FrameSets) else [""] * len(captures)
    if isinstance(captures, FrameSets) and captures.frames.ndim == 3:
        # As an array, three grey frames could be mistaken for one channel-first image.
        captures = [list(frames) if len(frames) == 3 else frames for frames in captures]
    captures = list(captures)
    reasons = [
        "missing" if is_missing(c) else r for c, r in zip(captures, input_reasons, strict=True)
    ]
    sets = [no_frames] * len(captures)
    rows = [row for row, reason in enumerate(reasons) if not reason]
    for row, result in zip(rows, extractor.results(captures[row] for row in rows), strict=True):
        if isinstance(result, UnusableCaptureError):
            reasons[row] = name_of(captures[row]) + result.cause
        elif isinstance(result, InputError):
            raise InputError(result.cause, start + row) from result
        else:
            sets[row] = result
    return list(zip(sets, reasons, strict=True))


class FrameWise(RaggedOutput, BaseEstimator):
    """Apply a stock transformer to every frame of every capture.

    Parameters
    ----------
    estimator : transformer
        Fitted on the frames of all captures together; each frame has its capture's label.

    Attributes
    ----------
    estimator_ : transformer
        The fitted copy.

    Examples
    --------
    >>> from sklearn.preprocessing import StandardScaler
    >>> FrameWise(StandardScaler()).fit_transform([[[1.0], [1.0]], [[3.0], [3.0]]])[0].tolist()
    [[-1.0], [-1.0]]
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the transformer on all frames.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            The frames of each capture.
        y : array-like of shape (n_captures,), optional
            A label for each capture, which is repeated for its frames.

        Returns
        -------
        self
            The fitted stage.
        """
        sets = check_frames(self, X, reset=True)
        labels = None if y is None else np.repeat(np.asarray(y), sets.lengths, axis=0)
        self.estimator_ = clone(self.estimator).fit(sets.frames, labels)
        return self

    def transform(self, X: Any) -> FrameSets:
        """Transform each frame, keeping the frames grouped by capture.

        Parameters
        ----------
        X : FrameSets, list of arrays, or array of shape (n_captures, n_features)
            The frames of each capture.

        Returns
        -------
        FrameSets
            The transformed frames of each capture.
        """
        check_is_fitted(self)
        sets = check_frames(self, X, reset=False)
        if not len(sets.frames):
            return sets
        return sets.with_frames(np.asarray(self.estimator_.transform(sets.frames)))
