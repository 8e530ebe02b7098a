"""Frozen settings objects, and their text form, which is safe to read back."""

import ast
import hashlib
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields, replace
from types import FunctionType
from typing import Any, ClassVar, Self

import numpy as np

from tabrl.errors import SettingError, suggestion


@dataclass(frozen=True, eq=False, repr=False)
class Settings:
    """Two settings objects are equal if their text is. The repr leaves out what is at its default."""

    known: ClassVar[dict[str, type["Settings"]]] = {}

    def __init_subclass__(cls) -> None:
        Settings.known[cls.__name__] = cls

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def replaced(self, changes: Mapping[str, Any]) -> Self:
        known = self.settings()
        for name in changes.keys() - known.keys():
            listed = f"It has {', '.join(known)}." if known else "It needs none; name an agent that does."
            raise SettingError(
                f"{type(self).__name__} has no setting {name!r}.{suggestion(name, known)} {listed}"
            )
        return replace(self, **changes)

    def text(self, *, full: bool = True) -> str:
        shown = []
        for field in fields(self):
            value = as_text(getattr(self, field.name), full)
            if full or field.default is MISSING or value != as_text(field.default, full):
                shown.append(f"{field.name}={value}")
        return f"{type(self).__name__}({', '.join(shown)})"

    def setting_text(self, name: str) -> str:
        return as_text(self.settings()[name], full=False)

    def __repr__(self) -> str:
        return self.text(full=False)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Settings) and self.text() == other.text())

    def __hash__(self) -> int:
        return hash(self.text())


def as_text(value: Any, full: bool = True) -> str:
    if isinstance(value, FunctionType):
        return value.__name__
    if isinstance(value, np.ndarray):
        return f"<table {hashlib.sha256(value.tobytes()).hexdigest()[:10]}>"
    return value.text(full=full) if isinstance(value, Settings) else repr(value)


def from_text(text: str) -> Any:
    """Read a literal, a bare word, or settings such as `Linear(1, 0.1, over=1e5)`. No code is run."""
    try:
        return _build(ast.parse(text.strip(), mode="eval").body)
    except SettingError:
        raise
    except (SyntaxError, ValueError, TypeError) as error:
        raise SettingError(f"Cannot read the setting {text!r}: {error}.") from error


def _build(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return {"true": True, "false": False}.get(node.id, node.id)
    if isinstance(node, ast.List | ast.Tuple):
        return [_build(item) for item in node.elts]
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        return ast.literal_eval(node)
    kinds = {name.lower(): kind for name, kind in Settings.known.items()}
    if node.func.id.lower() not in kinds:
        raise SettingError(f"Unknown setting {node.func.id!r}.{suggestion(node.func.id, Settings.known)}")
    named: dict[Any, Any] = {keyword.arg: _build(keyword.value) for keyword in node.keywords}
    return kinds[node.func.id.lower()](*map(_build, node.args), **named)
