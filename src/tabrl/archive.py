"""The file format: an uncompressed .npz of plain arrays and one JSON header. No pickle."""

import json
import math
import os
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tabrl.errors import FileError, TabrlError
from tabrl.files import PathLike, replacing

VERSION = 2
Header = dict[str, Any]
Arrays = dict[str, np.ndarray]
T = TypeVar("T")


def write(path: PathLike, kind: str, header: Header, arrays: Mapping[str, np.ndarray | None]) -> None:
    members = {name: array for name, array in arrays.items() if array is not None}
    text = json.dumps(
        {"format": "tabrl", "version": VERSION, "kind": kind, "arrays": list(members), **header}
    )
    # Not np.savez, which before NumPy 2.2 cannot be told to refuse pickling.
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in {"header": np.frombuffer(text.encode(), np.uint8), **members}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read(path: PathLike, builders: Mapping[str, Callable[[Header, Arrays], T]]) -> T:
    """Build what the file holds, with the builder for its kind."""
    try:
        arrays = _members(Path(path).expanduser())
        header = json.loads(arrays.pop("header").tobytes())
        if header["format"] != "tabrl":
            raise ValueError("the header is another program's")
        if header["version"] > VERSION:
            raise FileError(f"{path} has format version {header['version']}. Upgrade tabrl to open it.")
        if header["version"] == 1:  # NumPy 2.0 and 2.1 saved this argument of np.savez as an array
            arrays.pop("allow_pickle", None)
        if set(header["arrays"]) != set(arrays):  # a zip file's own index has no checksum
            raise ValueError("some of its arrays are missing")
        if header["kind"] not in builders:
            raise FileError(f"{path} holds a {header['kind']}, but a {' or '.join(builders)} is needed here.")
        return builders[header["kind"]](header, arrays)
    except FileError:
        raise
    except IsADirectoryError as error:
        raise FileError(f"{path} is a folder. If a sweep was stored there, Sweep.load opens it.") from error
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # zipfile, NumPy and JSON each fail in many ways on damaged bytes
        cause = error if isinstance(error, TabrlError) else f"{type(error).__name__}: {error}"
        raise FileError(f"{path} is damaged or is not a tabrl file ({cause}).") from error


def _members(path: Path) -> Arrays:
    """Read each array, allocating no more in all than the file really holds."""
    room = os.path.getsize(path)
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                np.lib.format.read_magic(member)
                shape, _, dtype = np.lib.format.read_array_header_1_0(member)
                room -= math.prod(shape) * max(dtype.itemsize, 1)
                if room < 0 or min(shape, default=0) < 0:
                    raise ValueError(f"{name} claims more data than the file holds")
                member.seek(0)
                arrays[name.removesuffix(".npy")] = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):  # reaching the end also checks the checksum
                    raise ValueError(f"{name} is longer than it claims")
    return arrays
