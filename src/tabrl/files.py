"""Writing files whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tabrl.errors import FileError

PathLike = str | os.PathLike[str]


@contextmanager
def _draft(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """The real target, and an unused name beside it that is cleaned up afterwards."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    draft = target.parent / f".{secrets.token_hex(8)}.part"
    try:
        if target.exists() and not target.is_file():
            raise FileError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise FileError(f"Cannot write {path}: it is read-only.")
        yield target, draft
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def check_writable(path: PathLike) -> None:
    """Fail now, rather than after the work, if `path` cannot be written."""
    with _draft(path) as (_, draft):
        draft.write_bytes(b"\0")


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete and on disk."""
    with _draft(path) as (target, draft):
        with open(draft, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
