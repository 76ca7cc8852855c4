"""Reads the data in a pickle without importing or calling anything that it names."""

import io
import pickle
import zipfile
import zlib
from typing import Any

import numpy as np
import scipy.sparse
from numpy.lib import format as npy

_NUMPY = ("ndarray", "dtype", "_reconstruct", "_frombuffer", "scalar")
_PYTHON = ("set", "object", "bytes", "encode", "_reconstructor")
_MAX_DENSE_VALUES = 10**8
_MAX_UNZIPPED_BYTES = 4 << 30


def read_pickle(data: bytes) -> Any:
    """Plain values and arrays, from Python 2 or 3. chumpy and sparse arrays become numpy's.

    Raises ValueError for anything else.
    """
    try:
        return _rebuilt(_InertUnpickler(io.BytesIO(data), encoding="latin1").load(), {})
    except _Refused as error:
        raise ValueError(f"it asks for {error}, which is code and not data") from error
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ValueError("it is damaged, cut short or not a pickle") from error


def read_npz(data: bytes) -> dict[str, Any]:
    """As np.load, but a pickled object goes through `read_pickle`. Raises ValueError."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNZIPPED_BYTES:
                raise ValueError(f"it unpacks to more than {_MAX_UNZIPPED_BYTES >> 30} GiB")
            members = {name: archive.read(name) for name in archive.namelist()}
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError("it is damaged, cut short or not an npz file") from error
    return {name.removesuffix(".npy"): _read_npy(member) for name, member in members.items()}


def _read_npy(data: bytes) -> Any:
    file = io.BytesIO(data)
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    if dtype.hasobject:
        objects = read_pickle(file.read())
        return objects if shape else objects.item()
    return np.frombuffer(file.read(), dtype).reshape(shape, order="F" if is_fortran else "C")


class _Refused(Exception):
    pass


class _Call:
    """Stands in for a class or function, and only notes what it was given."""

    name: str
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any) -> "_Call":
        call = super().__new__(cls)
        call.arguments = arguments
        return call

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Call]:
        package = module.partition(".")[0]
        if not (
            (package == "numpy" and name in _NUMPY)
            or (package == "chumpy" and name in ("Ch", "Select"))
            or (package == "scipy" and name.startswith(("csc_", "csr_", "coo_")))
            or (package in ("__builtin__", "builtins", "copy_reg", "copyreg", "_codecs")
                and name in _PYTHON)
        ):  # fmt: skip
            raise _Refused(f"{module}.{name}")
        return type(name, (_Call,), {"name": name})


def _rebuilt(value: Any, done: dict[int, Any]) -> Any:
    """`done` keeps shared parts from being rebuilt once for each path to them."""
    if id(value) not in done:
        if isinstance(value, dict):
            done[id(value)] = {key: _rebuilt(item, done) for key, item in value.items()}
        elif isinstance(value, list | tuple):
            done[id(value)] = [_rebuilt(item, done) for item in value]
        elif isinstance(value, _Call):
            arguments = _rebuilt(value.arguments, done)
            name = arguments[0].name if value.name == "_reconstructor" else value.name
            done[id(value)] = _from_call(name, arguments, _rebuilt(value.state, done))
        else:
            return value
    return done[id(value)]


def _from_call(name: str, arguments: list[Any], state: Any) -> Any:
    match name:
        case "dtype":
            return np.dtype(str(arguments[0])).newbyteorder(state[1])
        case "_reconstruct":
            *_, shape, dtype, is_fortran, contents = state
            return _array(contents, dtype).reshape(shape, order="F" if is_fortran else "C")
        case "_frombuffer":
            contents, dtype, shape, order = arguments[:4]
            return _array(contents, dtype).reshape(shape, order=order)
        case "scalar":
            return _array(arguments[1], arguments[0])[0]
        case "encode":
            return arguments[0].encode("latin1")
        case "bytes":
            return b""
        case "Ch":
            return state["x"]
        case "Select":
            return state["a"].ravel()[state["idxs"]].reshape(state.get("preferred_shape") or -1)
        case _ if name.startswith(("csc_", "csr_", "coo_")):
            return _dense(name[:3], state)
    return arguments[0] if name == "set" and arguments else None


def _array(contents: str | bytes | list[Any], dtype: np.dtype) -> np.ndarray:
    if isinstance(contents, list):
        return np.fromiter(contents, object)
    return np.frombuffer(
        contents.encode("latin1") if isinstance(contents, str) else contents, dtype
    )


def _dense(layout: str, state: dict[str, Any]) -> np.ndarray:
    shape = tuple(state["_shape"])
    if np.prod(shape, dtype=float) > _MAX_DENSE_VALUES:
        raise ValueError
    if layout == "coo":
        coordinates = tuple(state.get("coords") or (state["row"], state["col"]))
        return scipy.sparse.coo_array((state["data"], coordinates), shape).toarray()
    kind = scipy.sparse.csc_array if layout == "csc" else scipy.sparse.csr_array
    matrix = kind((state["data"], state["indices"], state["indptr"]), shape)
    matrix.check_format(full_check=True)  # scipy's C code trusts the indices
    return matrix.toarray()
