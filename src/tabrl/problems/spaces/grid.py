"""How a problem's states lie on a map, for showing policies."""

from typing import Any, NamedTuple


class Grid(NamedTuple):
    """State `row * width + column` is the cell `rows[row][column]`; action `a` is drawn as `arrows[a]`.

    `blocked` lists the map's letters for cells where no action is taken, such as walls, holes and goals.
    """

    rows: tuple[str, ...]
    arrows: str
    blocked: str

    @classmethod
    def from_json(cls, saved: list[Any] | None) -> "Grid | None":
        return None if saved is None else cls(tuple(saved[0]), *saved[1:])
