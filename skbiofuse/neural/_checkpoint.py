"""A reader of PyTorch state dicts that needs no PyTorch and runs no code from the file."""

import os
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from ..base import InputError

_LEGACY_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_BATCH_NORM_EPSILON = 1e-5
_FORMAT_ERRORS = (zipfile.BadZipFile, pickle.UnpicklingError, EOFError, KeyError, TypeError)

type StateDict = dict[str, np.ndarray]


def read_state_dict(path: str) -> StateDict:
    """Read the tensors that ``torch.save`` wrote.

    Parameters
    ----------
    path : str
        A file in PyTorch's zip format, or in its legacy format.

    Returns
    -------
    dict of str to ndarray
        The tensors by name, without the prefix ``module.`` that DataParallel adds.

    Raises
    ------
    InputError
        If the file is damaged, or names anything but float32 and int64 tensors.
    """
    try:
        state = _read_zip(path) if zipfile.is_zipfile(path) else _read_legacy(path)
        return {name.removeprefix("module."): tensor for name, tensor in dict(state).items()}
    except (*_FORMAT_ERRORS, ValueError) as error:
        raise InputError(f"{path}: not a PyTorch state dict: {error}") from error


def fold_batch_norm(state: StateDict, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a batch normalisation as an affine map of each channel.

    Parameters
    ----------
    state : dict of str to ndarray
        The state dict.
    name : str
        The layer's prefix.

    Returns
    -------
    scale, shift : ndarray of shape (n_channels,)
        The layer computes ``scale * x + shift``.
    """
    deviation = np.sqrt(state[f"{name}.running_var"] + _BATCH_NORM_EPSILON)
    scale = state.get(f"{name}.weight", 1) / deviation
    return scale, state.get(f"{name}.bias", 0) - scale * state[f"{name}.running_mean"]


def _read_zip(path: str) -> Any:
    """Read an archive with one pickle, which refers to a member for each storage."""
    with zipfile.ZipFile(path) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))

        def read_storage(dtype: str, key: str, length: int) -> np.ndarray:
            return np.frombuffer(archive.read(f"{name.removesuffix('.pkl')}/{key}"), dtype)

        return _TensorUnpickler(archive.open(name), read_storage).load()


def _read_legacy(path: str) -> Any:
    """Read five pickles and then the storages, each after its length as an int64.

    The pickles are a magic number, a version, system information, the state dict and the order of
    the storages. Tensors are views of storages that are allocated first and filled afterwards.
    """
    storages: dict[str, np.ndarray] = {}

    def allocate_storage(dtype: str, key: str, length: int) -> np.ndarray:
        if length > os.path.getsize(path):
            raise ValueError(f"storage {key} is larger than the file")
        return storages.setdefault(key, np.zeros(length, dtype))

    with open(path, "rb") as file:
        pickles = (_TensorUnpickler(file, allocate_storage).load() for _ in range(5))
        if next(pickles) != _LEGACY_MAGIC_NUMBER:
            raise ValueError("wrong magic number")
        *_, state, keys = pickles
        for key in keys:
            length, storage = int.from_bytes(file.read(8), "little"), storages[key]
            if length != len(storage) or file.readinto(storage.data) != storage.nbytes:
                raise ValueError(f"storage {key} is truncated")
    return state


def _rebuild_tensor(
    storage: np.ndarray, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: Any
) -> np.ndarray:
    """Return a view of ``storage``. NumPy refuses one that is out of bounds."""
    size = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, offset * size, [size * n for n in strides])


_ALLOWED_GLOBALS = {
    "collections.OrderedDict": OrderedDict,
    "torch._utils._rebuild_tensor_v2": _rebuild_tensor,
    "torch.FloatStorage": "<f4",
    "torch.LongStorage": "<i8",
}


class _TensorUnpickler(pickle.Unpickler):
    """Resolve the four globals that a state dict needs, and no other."""

    def __init__(self, file: IO[bytes], get_storage: Callable[[str, str, int], np.ndarray]) -> None:
        super().__init__(file)
        self._get_storage = get_storage

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _ALLOWED_GLOBALS:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not allowed")
        return _ALLOWED_GLOBALS[f"{module}.{name}"]

    def persistent_load(self, reference: Any) -> np.ndarray:
        _, dtype, key, _device, length, *_ = reference
        return self._get_storage(dtype, key, length)
