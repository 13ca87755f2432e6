"""Local face features that tolerate changes of light, small shifts and pose."""

import numbers
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct
from sklearn.utils import check_scalar

from ..base import FrontEnd
from ._pixels import blur, check_size, load_crops


class DCTBlockTransformer(FrontEnd):
    """Describe a face by the low frequencies of overlapping blocks, for a GMM scorer.

    Each crop is resized, and its illumination is normalised by a gamma curve and a difference of
    Gaussians [1]. Further planes hold the strength of the edges that face each of
    ``n_orientations`` directions. Every block gives one frame: the first 2-D DCT coefficients
    of each plane, scaled for the block's contrast, and the block's position. Blocks in the
    corners, which show background, are left out. A GMM of such frames matches parts of a face
    wherever they have moved to [2]. At the defaults an image gives 656 frames of 65 values.

    Captures are close crops; put a :class:`FaceCropper` before this stage for ordinary photos.

    Parameters
    ----------
    size : (int, int), default=(68, 56)
        Rows and columns that every image is resized to.
    block_size : int, default=10
        Side of a block in pixels, a multiple of ``step``.
    step : int, default=2
        Pixels between blocks. The smoothed planes are sampled this far apart too.
    n_coefficients : int, default=9
        Coefficients kept of each plane, lowest frequencies first.
    n_orientations : int, default=6
        Edge directions around the circle. 0 gives the classic features, of grey values alone;
        raise ``n_coefficients`` then.
    position : bool, default=True
        End each frame with its block's row and column, from -1 to 1.
    max_frames : int, default=6
        Images taken from a video, folder or list, evenly spread.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend.

    References
    ----------
    [1] Tan and Triggs, "Enhanced local texture feature sets for face recognition under
    difficult lighting conditions", IEEE Transactions on Image Processing 19, 2010.

    [2] Sanderson and Paliwal, "Fast features for face authentication under illumination
    direction changes", Pattern Recognition Letters 24, 2003.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((112, 92))
    >>> DCTBlockTransformer().transform([image])[0].shape
    (656, 65)
    """

    def __init__(
        self,
        size: tuple[int, int] = (68, 56),
        *,
        block_size: int = 10,
        step: int = 2,
        n_coefficients: int = 9,
        n_orientations: int = 6,
        position: bool = True,
        max_frames: int = 6,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.block_size = block_size
        self.step = step
        self.n_coefficients = n_coefficients
        self.n_orientations = n_orientations
        self.position = position
        self.max_frames = max_frames
        self.n_jobs = n_jobs

    def _extractor(self) -> Callable[[Any], np.ndarray]:
        integer, min_side = numbers.Integral, min(check_size(self.size))
        check_scalar(self.step, "step", integer, min_val=1)
        check_scalar(
            self.block_size, "block_size", integer, min_val=2 * self.step, max_val=min_side
        )
        if self.block_size % self.step:
            raise ValueError(f"block_size={self.block_size} is no multiple of step={self.step}")
        max_coefficients = (self.block_size // self.step) ** 2
        check_scalar(
            self.n_coefficients, "n_coefficients", integer, min_val=1, max_val=max_coefficients
        )
        check_scalar(self.n_orientations, "n_orientations", integer, min_val=0)
        check_scalar(self.position, "position", (bool, np.bool_))
        check_scalar(self.max_frames, "max_frames", integer, min_val=1)
        return self._describe_capture

    def _no_frames(self, captures: Any) -> np.ndarray:
        width = (1 + self.n_orientations) * self.n_coefficients + 2 * self.position
        return np.empty((0, width), dtype=np.float32)

    def _describe_capture(self, capture: Any) -> np.ndarray:
        crops = load_crops(capture, check_size(self.size), self.max_frames)
        # The offset scales with the exposure, so that a darker copy gives the same features.
        crops = (crops / crops.mean(axis=(1, 2), keepdims=True) + 0.05) ** 0.3
        shading = blur(crops, 0.45 * self.step) - blur(crops, 3)
        groups = [shading[:, None, :: self.step, :: self.step]]
        if self.n_orientations:
            groups.append(_compute_edge_planes(crops, self.n_orientations, self.step))

        side = self.block_size // self.step
        rows, columns, positions = _make_block_grid(groups[0].shape[2:], side)
        features = []
        for planes in groups:
            blocks = sliding_window_view(planes, (side, side), axis=(2, 3))
            blocks = np.moveaxis(blocks, 1, 3)[:, rows, columns]
            values = blocks.reshape(-1, side**2) @ _make_dct_basis(side, self.n_coefficients)
            values = values.reshape(len(crops), len(positions), -1)
            contrast = np.sqrt(np.einsum("...i,...i->...", values, values))[..., None]
            # Partial normalisation: unit length would amplify the noise of flat blocks.
            features.append(values / (contrast + 0.5 * contrast.mean(axis=1, keepdims=True) + 1e-6))
        if self.position:
            features.append(np.broadcast_to(positions, (len(crops), *positions.shape)))
        return np.concatenate(features, axis=2).reshape(len(crops) * len(positions), -1)


def _compute_edge_planes(crops: np.ndarray, count: int, step: int) -> np.ndarray:
    """Return the smoothed strength of edges by direction, as (n_crops, count, rows, columns)."""
    gradient_y, gradient_x = np.gradient(blur(crops, 0.6)[:, None], axis=(2, 3))
    angles = np.arange(count, dtype=np.float32)[:, None, None] * np.float32(2 * np.pi / count)
    # An edge counts for the directions within 60 degrees of its own.
    responses = (
        gradient_x * np.cos(angles)
        + gradient_y * np.sin(angles)
        - 0.5 * np.sqrt(gradient_y**2 + gradient_x**2)
    )
    planes = blur(np.maximum(responses, 0), 0.75 * step)[..., ::step, ::step]
    planes = (planes + 1e-6) ** 0.4
    # Neighbouring directions are correlated; their Fourier coefficients suit diagonal Gaussians.
    return (_make_fourier_basis(count) @ planes.reshape(len(crops), count, -1)).reshape(
        planes.shape
    )


@lru_cache(maxsize=16)
def _make_fourier_basis(count: int) -> np.ndarray:
    """Return the real, orthonormal Fourier basis of this length, as rows."""
    spectra = np.fft.rfft(np.eye(count), axis=0)
    basis = np.concatenate([spectra.real, spectra.imag[1:]])[:count]
    return (basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32)


@lru_cache(maxsize=16)
def _make_dct_basis(side: int, count: int) -> np.ndarray:
    """Return the ``count`` 2-D DCT-II patterns of lowest frequency, as columns."""
    basis = dct(np.eye(side), norm="ortho", axis=0)
    order = np.argsort(np.add.outer(np.arange(side), np.arange(side)), axis=None, kind="stable")
    return np.kron(basis, basis)[order[:count]].T.astype(np.float32)


@lru_cache(maxsize=16)
def _make_block_grid(
    shape: tuple[int, int], side: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, column and position of each block inside a rounded outline."""
    y, x = (np.linspace(-1, 1, n) * (n > 1) for n in np.subtract(shape, side - 1))
    distances = np.add.outer(np.abs(y) ** 2.5, np.abs(x) ** 2.5)
    rows, columns = np.nonzero(distances <= max(1.3, distances.min()))
    return rows, columns, np.column_stack([y[rows], x[columns]]).astype(np.float32)
