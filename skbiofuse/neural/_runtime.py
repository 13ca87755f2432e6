"""ONNX Runtime sessions, and a builder of graphs for weights that come in other formats."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..base import import_extra
from ._weights import WeightFile

_OPSET, _IR_VERSION = 21, 10
_loading_lock = threading.Lock()  # so that threads do not each build the network

type Providers = Sequence[str | tuple[str, dict[str, Any]]] | None


def load_network[T](
    build: Callable[..., T], weights: tuple[WeightFile, ...], providers: Providers
) -> T:
    """Return ``build(*paths, providers=providers)``, which is called once per process.

    Parameters
    ----------
    build : callable
        A module-level function from the paths of the files to the network.
    weights : tuple of WeightFile
        The network's files. Their checksums are verified before it is built.
    providers : sequence or None
        ONNX Runtime's execution providers: names, or pairs of a name and its options.

    Returns
    -------
    object
        The network.
    """
    if isinstance(providers, str):
        raise TypeError(f"providers must be a list, such as [{providers!r}]")
    pairs = [(item, {}) if isinstance(item, str) else item for item in providers or ()]
    hashable_providers = tuple((name, tuple(options.items())) for name, options in pairs)
    with _loading_lock:
        return _build_network(build, weights, hashable_providers)


@lru_cache(maxsize=8)
def _build_network(build: Any, weights: tuple[WeightFile, ...], providers: tuple[Any, ...]) -> Any:
    paths = [file.verify_file() for file in weights]
    return build(*paths, providers=[(name, dict(options)) for name, options in providers])


def import_runtime(extra: str, needed_for: str) -> Any:
    """Import ONNX Runtime, with its telemetry off unless ``ORT_DISABLE_TELEMETRY`` is set.

    Its official builds otherwise upload usage events with a persistent device identifier.

    Parameters
    ----------
    extra, needed_for : str
        As for `import_extra`.

    Returns
    -------
    module
        ``onnxruntime``.
    """
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return import_extra("onnxruntime", extra, needed_for)


def open_session(model: str | bytes, *data_paths: str, providers: Providers = None) -> Any:
    """Load an ONNX model to run on one core, since captures are what runs in parallel.

    Parameters
    ----------
    model : str or bytes
        A path, or the serialised model.
    *data_paths : str
        The files of its external tensors, under the names that the model uses.
    providers : sequence, optional
        Execution providers, in order of preference. By default, the CPU.

    Returns
    -------
    onnxruntime.InferenceSession
        Several threads may run it at once.

    Raises
    ------
    ValueError
        If none of ``providers`` is available. ONNX Runtime would silently use the CPU.
    """
    runtime = import_runtime("neural", "Running a network")
    providers = providers or ["CPUExecutionProvider"]
    names = [item if isinstance(item, str) else item[0] for item in providers]
    if not set(names) & set(available := runtime.get_available_providers()):
        raise ValueError(f"providers: none of {names} is available; ONNX Runtime has {available}")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # errors are raised, so they need not be printed too
    if data_paths:
        # ONNX Runtime refuses a symbolic link that leaves the model's directory, as those in
        # Hugging Face's cache do, so it is given the content.
        buffers = [np.memmap(path, mode="r") for path in data_paths]
        options.add_external_initializers_from_files_in_memory(
            list(map(os.path.basename, data_paths)), buffers, list(map(len, buffers))
        )
    return runtime.InferenceSession(model, options, providers=providers)


class GraphBuilder:
    """An ONNX graph under construction. Tensors are known by their names."""

    def __init__(self) -> None:
        self._onnx = import_extra("onnx", "pretrained", "A pretrained network")
        opsets = [self._onnx.helper.make_opsetid("", _OPSET)]
        self._model = self._onnx.ModelProto(ir_version=_IR_VERSION, opset_import=opsets)
        self._graph = self._model.graph

    def add_input(self, dtype: type, shape: Sequence[int | str]) -> str:
        """Declare the next input.

        Parameters
        ----------
        dtype : type
            Its NumPy type.
        shape : sequence of int or str
            A string names a length that varies.

        Returns
        -------
        str
            The name of the input.
        """
        name, helper = f"input{len(self._graph.input)}", self._onnx.helper
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def add_node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Append an operation.

        Parameters
        ----------
        operator : str
            The ONNX operator.
        *inputs : str or array-like
            Names of tensors, or constants.
        **attributes
            The operator's attributes.

        Returns
        -------
        str
            The name of its output.
        """
        names = [item if isinstance(item, str) else self._add_constant(item) for item in inputs]
        output = f"node{len(self._graph.node)}"
        self._graph.node.append(
            self._onnx.helper.make_node(operator, names, [output], **attributes)
        )
        return output

    def _add_constant(self, values: Any) -> str:
        array = np.asarray(values)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64, copy=False)
        name = f"constant{len(self._graph.initializer)}"
        element_type = self._onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        self._graph.initializer.add(
            name=name, data_type=element_type, dims=array.shape, raw_data=array.tobytes()
        )
        return name

    def compile(self, output: str, providers: Providers) -> Callable[..., np.ndarray]:
        """Load the finished graph into ONNX Runtime.

        Parameters
        ----------
        output : str
            The name of the float32 tensor to compute.
        providers : sequence or None
            Execution providers, as for `open_session`.

        Returns
        -------
        callable
            Takes an array for each input, in the order of their declaration.
        """
        element_type = self._onnx.TensorProto.FLOAT
        self._graph.output.append(
            self._onnx.helper.make_tensor_value_info(output, element_type, None)
        )
        session = open_session(self._model.SerializeToString(), providers=providers)
        names = [node_argument.name for node_argument in session.get_inputs()]
        return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))[0]
