"""Face and speaker networks in the ONNX format."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..base import InputError, check_option
from ._base import Embedder, Network, Preprocessing
from ._runtime import Providers, import_runtime, load_network, open_session
from ._weights import WeightFile, is_available

_INPUT_DTYPES = {
    "float": np.float32,
    "double": np.float64,
    "float16": np.float16,
    "uint8": np.uint8,
}
_EXTERNAL_DATA_SUFFIXES = (
    ".data",
    "_data",
)  # suffixes of the files in which exporters put large tensors


class OnnxEmbedder(Embedder):
    """Embed faces or speech with an ONNX model. Needs the ``neural`` extra.

    Parameters
    ----------
    model : path or str
        A file, or one on Hugging Face as ``"hf://OWNER/REPOSITORY[@REVISION]/FILE"``. It has
        one input, whose first axis is the batch. External tensors are in ``FILE.data`` or
        ``FILE_data``.
    preprocessing : str, AlignedFaceInput, PhotoInput, WaveformInput or LogMelInput
        What the model takes. The presets ``"sface"``, ``"arcface"`` and ``"wespeaker"`` follow
        their makers' source code, but have not been run with those makers' weights. The face
        presets align with YuNet, whose weights are looked up as by YuNetDetector.
    output : str, optional
        The output that holds the embedding, where the model has several.
    providers : sequence, optional
        ONNX Runtime's execution providers, in order of preference. By default, the CPU.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend. Each runs the model on one core.

    Attributes
    ----------
    weights_ : tuple of (source, sha256)
        The files that ``fit`` saw. From then on, ``transform`` refuses any other weights.

    Examples
    --------
    >>> OnnxEmbedder("voxceleb_resnet34_LM.onnx", "wespeaker").modality
    'audio'
    """

    def __init__(
        self,
        model: str | os.PathLike,
        preprocessing: str | Preprocessing,
        *,
        output: str | None = None,
        providers: Providers = None,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.preprocessing = preprocessing
        self.output = output
        self.providers = providers
        self.n_jobs = n_jobs

    def _list_sources(self) -> Sequence[str | os.PathLike]:
        import_runtime("neural", "OnnxEmbedder")
        return [
            self.model,
            *filter(is_available, (f"{self.model}{suffix}" for suffix in _EXTERNAL_DATA_SUFFIXES)),
        ]

    def _load_network(self, weights: tuple[WeightFile, ...]) -> Network:
        session, source = load_network(_open_model, weights, self.providers), weights[0].source
        inputs, outputs = session.get_inputs(), [output.name for output in session.get_outputs()]
        if len(inputs) != 1:
            raise InputError(f"{source}: expected one input, not {[arg.name for arg in inputs]}")
        if self.output is not None or len(outputs) > 1:
            check_option(self.output, "output", outputs)
        if not (
            dtype := _INPUT_DTYPES.get(inputs[0].type.removeprefix("tensor(").removesuffix(")"))
        ):
            raise InputError(f"{source}: unsupported input type {inputs[0].type}")
        expected_shape, input_shape = inputs[0].shape, (1, *self._get_preprocessing().shape)
        if expected_shape and not _is_shape_compatible(expected_shape, input_shape):
            raise InputError(
                f"{source} takes arrays of shape {tuple(expected_shape)}, but the preprocessing "
                f"returns {input_shape}, where None is a length that varies"
            )
        return partial(
            _run_session, session, source, self.output or outputs[0], inputs[0].name, dtype
        )


def _open_model(path: str, *data_paths: str, providers: Providers) -> Any:
    try:
        return open_session(path, *data_paths, providers=providers)
    except Exception as error:  # onnxruntime's errors share no other base
        raise InputError(f"{path}: cannot load the ONNX model: {error}") from error


def _is_shape_compatible(expected_shape: Sequence[Any], input_shape: Sequence[int | None]) -> bool:
    return len(expected_shape) == len(input_shape) and all(
        a == b or b is None or not isinstance(a, int)
        for a, b in zip(expected_shape, input_shape, strict=True)
    )


def _run_session(
    session: Any, source: str, output: str, name: str, dtype: type, array: np.ndarray
) -> Any:
    try:
        return session.run([output], {name: np.ascontiguousarray(array[None], dtype)})[0]
    except Exception as error:
        raise InputError(f"{source} failed on an array of shape {array.shape}: {error}") from error
