"""The weights lookup that the estimators of the built-in networks share."""

from typing import ClassVar

from ..base import import_extra
from ._published import Directory, find_fitted_weights, find_weights
from ._runtime import import_runtime
from ._weights import WeightFile


class PublishedWeightsMixin:
    """Mixin for estimators that take their makers' weights and no others.

    A subclass lists its keys of ``FILES`` in ``_file_names``, and its ``fit`` sets ``weights_``.
    """

    _file_names: ClassVar[tuple[str, ...]]
    _builds_graph: ClassVar = True
    weights: Directory

    def _get_directory(self) -> Directory:
        """Return the weights directory that the user chose, if any."""
        return self.weights

    def _find_weights(self) -> tuple[WeightFile, ...]:
        """Return the files that the parameters name."""
        import_runtime("pretrained", type(self).__name__)  # reported before any download
        if self._builds_graph:
            import_extra("onnx", "pretrained", type(self).__name__)
        return find_weights(self._file_names, self._get_directory())

    def _get_weights(self) -> tuple[WeightFile, ...]:
        """Return the files that ``fit`` recorded or, before ``fit``, those of the parameters."""
        if recorded := getattr(self, "weights_", None):
            return find_fitted_weights(self._file_names, recorded, self._get_directory())
        return self._find_weights()
