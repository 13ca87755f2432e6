"""An estimator as JSON nodes and raw array bytes, built back from allowed classes only.

A value is a JSON scalar, or ``[i]`` for the i-th node. A node is ``[kind, ...]`` and refers to
earlier nodes only. Unlike a pickle, it cannot ask for a function to be called.
"""

import copyreg
import importlib
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path, PurePath
from types import FunctionType
from typing import IO, Any, cast

import numpy as np
import pandas as pd
import sklearn
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch
from sklearn.utils._metadata_requests import MetadataRequest, MethodMetadataRequest

from ..base import InputError

_MIN_HALVED_SIZE = 20_000  # values in an array that is stored as float16 if that loses nothing
_SCALARS = (type(None), bool, int, float, str)
_SEQUENCES = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MAPPINGS: dict[str, type] = {"dict": dict, "Bunch": Bunch}
# Where classes may come from: models and their parts, but nothing that reads or writes files.
_OUR_PACKAGES = "base face fusion metrics neural profile recipes scoring speech verification"
_SKLEARN_PACKAGES = (
    "_loss calibration cluster compose covariance decomposition discriminant_analysis dummy "
    "ensemble feature_selection frozen gaussian_process impute isotonic kernel_approximation "
    "linear_model metrics mixture model_selection multiclass naive_bayes neighbors "
    "neural_network pipeline preprocessing random_projection svm tree"
)
_PACKAGES = {f"skbiofuse.{name}" for name in _OUR_PACKAGES.split()} | {
    f"sklearn.{name}" for name in _SKLEARN_PACKAGES.split()
}
# The private records within fitted attributes, by the stable tag under which each is stored.
_RECORD_CLASSES = {
    "adapted_mixture": "skbiofuse.scoring._ubm.AdaptedModel",
    "bilinear_projection": "skbiofuse.scoring._projections.BilinearProjection",
    "client_mixture": "skbiofuse.scoring._cohort.ClientModel",
    "compensation": "skbiofuse.scoring._vectors.Compensation",
    "evidence": "skbiofuse.fusion._evidence.Evidence",
    "impostor_record": "skbiofuse.scoring._normalizer.ImpostorRecord",
    "mixture": "skbiofuse.scoring._gmm.Mixture",
    "opinion_model": "skbiofuse.fusion._quality_weighted.OpinionModel",
    "profile_reference": "skbiofuse.scoring._distance_maps.Reference",
    "profile_template": "skbiofuse.scoring._chamfer.ProfileTemplate",
    "sampled_template": "skbiofuse.scoring._cohort_cosine.SampledTemplate",
    "standardizer": "skbiofuse.scoring._gmm.Standardiser",
    "vector_template": "skbiofuse.scoring._vectors.VectorTemplate",
    "weight_file": "skbiofuse.neural._weights.WeightFile",
}
_FUNCTION_PACKAGES = {"skbiofuse.metrics", "sklearn.metrics", "sklearn.feature_selection"}


# What set_fit_request and its relatives store on an estimator.
_METADATA_REQUESTS = (MetadataRequest, MethodMetadataRequest)


class AllowList:
    """The classes and functions that a file may name: ours, scikit-learn's, and ``trusted``."""

    def __init__(self, trusted: Iterable[Any]) -> None:
        plain = [bool, int, float, str, object, *np.sctypeDict.values()]
        ufuncs = [item for item in vars(np).values() if isinstance(item, np.ufunc)]
        self._known = {
            _get_full_name(item): item for item in (*plain, *ufuncs, *_METADATA_REQUESTS, *trusted)
        }

    def find_item(self, name: str) -> Any:
        """Return what ``name`` stands for. No module outside the allowed packages is imported."""
        name = _RECORD_CLASSES.get(name, name)
        if name not in self._known:
            module, _, attribute = name.rpartition(".")
            package = ".".join(module.split(".")[:2])
            found = None
            if package in _PACKAGES:
                public = importlib.import_module(package)
                getattr(public, attribute, None)  # some packages import a module on first use
                found = getattr(sys.modules.get(module), attribute, None)
            kinds = (type, FunctionType) if package in _FUNCTION_PACKAGES else type
            if not isinstance(found, kinds) or name not in _list_names(found):
                raise InputError(
                    f"{name} is not known to be safe; if it is yours, pass trusted=[{attribute}], "
                    f"or --trust {module}:{attribute} to a command"
                )
            self._known[name] = found
        return self._known[name]

    def get_name(self, item: Any) -> str:
        """Return the name under which ``find_item`` will give ``item`` back."""
        name = _list_names(item)[0]
        if "<" in name:
            raise InputError(
                f"{name} has no name to find it by; define it at the top of a module, "
                "and list it in trusted=[...]"
            )
        self.find_item(name)
        return name


def _get_full_name(item: Any) -> str:
    if isinstance(item, np.ufunc):
        return f"numpy.{item.__name__}"
    return f"{item.__module__}.{item.__qualname__}"


def _list_names(item: Any) -> list[str]:
    """List the names that a file may have for a class or function, with the one to write first.

    That is never a private path of this package, so moving a class does not change the format.
    """
    name = _get_full_name(item)
    package = ".".join(name.split(".")[:2])
    aliases = [alias for alias, path in _RECORD_CLASSES.items() if path == name]
    attribute = name.rpartition(".")[2]
    if name.startswith("skbiofuse.") and getattr(sys.modules[package], attribute, None) is item:
        aliases.append(f"{package}.{attribute}")
    return [*aliases, name]


class Encoder:
    """Collects the ``nodes`` of the values it is given, and writes their arrays to ``stream``."""

    def __init__(self, stream: IO[bytes], allowed: AllowList) -> None:
        self.nodes: list[list[Any]] = []
        self._stream, self._allowed = stream, allowed
        self._seen: dict[int, tuple[int, Any]] = {}  # holding each value keeps its id unique

    def encode(self, value: Any) -> Any:
        """Return a value's JSON form."""
        if type(value) in _SCALARS:
            return value
        if id(value) not in self._seen:
            self.nodes.append(self._make_node(value))
            self._seen[id(value)] = len(self.nodes) - 1, value
        return [self._seen[id(value)][0]]

    def _make_node(self, value: Any) -> list[Any]:
        if type(value) is np.ndarray and value.dtype != object:
            if value.dtype == np.float32 and value.size > _MIN_HALVED_SIZE and _is_half(value):
                return ["float32", self.encode(value.astype(np.float16))]
            order = "F" if value.flags.fnc else "C"  # kept, for scores equal to the last bit
            self._stream.write(value.tobytes(order))  # type: ignore[arg-type]
            return ["array", dtype_to_descr(value.dtype), value.shape, order]
        if isinstance(value, type | FunctionType | np.ufunc):
            return ["name", self._allowed.get_name(value)]
        kind, *parts = self._decompose_value(value)
        return [kind, *map(self.encode, parts)]

    def _decompose_value(self, value: Any) -> list[Any]:
        """Return a kind, then the arguments of that kind's entry in ``_BUILDERS``."""
        kind = type(value)
        if kind in _SEQUENCES.values():
            return [kind.__name__, *value]
        if kind in _MAPPINGS.values():
            return [kind.__name__, *(part for pair in value.items() for part in pair)]
        match value:
            case np.ma.MaskedArray():
                return ["masked", value.data, np.ma.getmaskarray(value)]
            case np.ndarray() if kind is np.ndarray:
                return ["objects", value.shape, *value.flat]
            case np.generic():
                return ["scalar", np.asarray(value)]
            case np.dtype():
                return ["dtype", np.empty(0, value)]
            case np.random.RandomState():
                return ["RandomState", value.get_state()]
            case np.random.Generator():
                return ["Generator", value.bit_generator.state]
            case pd.DataFrame():
                columns = [(cells.to_numpy(), str(cells.dtype)) for _, cells in value.items()]
                return ["DataFrame", value.index, value.columns, *columns]
            case pd.Series():
                return ["Series", value.to_frame(), value.name]
            case pd.Index():
                return ["Index", value.tolist(), list(value.names)]
            case slice() | range():
                return [kind.__name__, value.start, value.stop, value.step]
            case complex():
                return ["complex", value.real, value.imag]
            case bytes():
                return ["bytes", value.hex()]
            case PurePath():
                return ["Path", value.as_posix()]
            case Sequence() if kind.__module__.startswith("skbiofuse.scoring."):  # templates
                return ["list", *value]
            case MetadataRequest() | MethodMetadataRequest() if not isinstance(value.owner, str):
                # The owner is the estimator that holds the request, and only names it in messages.
                return ["object", kind, (), vars(value) | {"owner": type(value.owner).__name__}]
        self._allowed.get_name(kind)
        return _reduce_object(value)


def _is_half(array: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(array.astype(np.float16), array, equal_nan=True)


def _reduce_object(value: Any) -> list[Any]:
    """Take an object apart as pickle would, if its class alone can put it together."""
    kind = type(value)
    maker, arguments, *rest = value.__reduce_ex__(2)
    state = rest[0] if rest else None
    if any(rest[1:]):
        raise InputError(f"{_get_full_name(kind)} is a container; use a list or a dict")
    if maker is kind:  # compiled parts of scikit-learn, such as trees
        return ["compiled", kind, arguments, state]
    if maker is copyreg.__newobj__ or arguments == (kind,):  # type: ignore[attr-defined]
        return ["object", kind, arguments[1:], state]
    raise InputError(f"{_get_full_name(kind)} can be saved only by pickle or joblib")


def decode_nodes(nodes: list[list[Any]], stream: IO[bytes], allowed: AllowList) -> Any:
    """Build every node in turn, and return the last."""
    built: list[Any] = []
    for kind, *parts in nodes:
        if kind == "array":
            built.append(_read_array(stream, *parts))
        elif kind == "name":
            built.append(allowed.find_item(*parts))
        else:
            built.append(_BUILDERS[kind](*(built[p[0]] if type(p) is list else p for p in parts)))
    return built[-1]


def _read_array(stream: IO[bytes], description: Any, shape: list[int], order: Any) -> np.ndarray:
    dtype = descr_to_dtype(description)
    data = bytearray(stream.read(math.prod(shape) * dtype.itemsize))
    return np.frombuffer(data, dtype).reshape(shape, order=order)  # refuses object pointers


def _build_instance(initialise: bool, kind: Any, arguments: tuple[Any, ...], state: Any) -> Any:
    if not isinstance(kind, type):  # a function may be named, but is never called
        raise TypeError("expected a class")
    instance = kind(*arguments) if initialise else cast(Any, kind).__new__(kind, *arguments)
    if type(instance) is not kind:
        raise TypeError(f"expected a {kind.__name__}")
    if kind is Pipeline and state is not None:
        # Our tests open stored Pipelines under each scikit-learn release, so its warning that
        # they may be invalid does not apply. It stands for scikit-learn's other estimators.
        state = state | {"_sklearn_version": sklearn.__version__}
    if state is not None and hasattr(instance, "__setstate__"):
        instance.__setstate__(state)
    elif state is not None:
        vars(instance).update(state)
    return instance


def _build_object_array(shape: tuple[int, ...], *items: Any) -> np.ndarray:
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


def _build_index(labels: list[Any], names: list[Any]) -> pd.Index:
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(labels, names=names)
    return pd.Index(labels, name=names[0])


def _build_data_frame(index: pd.Index, names: pd.Index, *columns: tuple[Any, str]) -> pd.DataFrame:
    series = {at: pd.Series(cells, dtype=dtype) for at, (cells, dtype) in enumerate(columns)}
    return pd.DataFrame(series, range(len(index))).set_axis(index).set_axis(names, axis=1)


def _build_random_state(state: tuple[Any, ...]) -> np.random.RandomState:
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


def _build_generator(state: dict[str, Any]) -> np.random.Generator:
    generator = np.random.default_rng()
    generator.bit_generator.state = state
    return generator


def _build_dict(*parts: Any) -> dict[Any, Any]:
    return dict(zip(parts[::2], parts[1::2], strict=True))


_BUILDERS: dict[str, Callable[..., Any]] = {
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "set": lambda *items: set(items),
    "frozenset": lambda *items: frozenset(items),
    "dict": _build_dict,
    "Bunch": lambda *parts: Bunch(**_build_dict(*parts)),
    "slice": slice,
    "range": range,
    "complex": complex,
    "bytes": bytes.fromhex,
    "Path": Path,
    "objects": _build_object_array,
    "float32": lambda array: np.asarray(array, dtype=np.float32),
    "masked": np.ma.MaskedArray,
    "scalar": lambda array: array[()],
    "dtype": lambda array: array.dtype,
    "RandomState": _build_random_state,
    "Generator": _build_generator,
    "DataFrame": _build_data_frame,
    "Series": lambda table, name: pd.Series(table.iloc[:, 0], name=name),
    "Index": _build_index,
    "compiled": partial(_build_instance, True),
    "object": partial(_build_instance, False),
}
