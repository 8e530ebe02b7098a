"""Pictures of results and sweeps. Matplotlib is imported only to draw one."""

from __future__ import annotations

import io
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabrl import checks
from tabrl.errors import FileError, SettingError
from tabrl.files import PathLike, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KINDS = ("curve", "heatmap", "ranking", "grid", "policy", "values", "fit", "deviation")


def plot(
    shown: Any,
    path: PathLike | None = None,
    *,
    kind: str | None = None,
    metric: str | None = None,
    player: int = 0,
) -> Figure:
    """Draw a `Result` or a `Sweep`, and save the picture if `path` (.png, .svg or .pdf) is given.

    `kind` is "curve" (learning curves of `metric`), "heatmap" (a sweep over two settings), "ranking"
    (each agent's mean and interval), "grid" (values and
    arrows on a map), "policy" (the action in each two-part state), "values", or "fit" (gain and coverage).
    By default it is the one that suits best. A `GameResult` is drawn as "deviation" (what follows when
    `player` is forced off the cycle) or "curve".
    """
    import matplotlib

    from tabrl.games.result import GameResult
    from tabrl.plots import curves, games, logs, maps, solves
    from tabrl.results.result import Result

    if path is not None:
        check_picture_path(path)
    if not isinstance(shown, Result | GameResult) and not hasattr(shown, "ranking"):
        raise SettingError(f"plot takes a Result or a Sweep, not {type(shown).__name__}.")
    drawings: dict[str, Any] = {
        "curve": curves.of_sweep,
        "heatmap": curves.heatmap,
        "ranking": curves.ranking,
    }
    if isinstance(shown, GameResult):
        drawings = {"deviation": partial(games.impulse_response, player=player), "curve": games.curves}
        kind = kind or (None if games.can_deviate(shown, player) else "curve")
    elif isinstance(shown, Result):
        possible = {
            "fit": (shown.gain is not None, logs.draw_fit),
            "grid": (shown.grid is not None, maps.grid),
            "policy": (maps.has_two_parts(shown), maps.policy),
            "curve": (bool(shown.history), curves.of_result),
            "values": (True, maps.values),
        }
        if "delta" in shown.history:  # whoever tracked a solve wants to see that first
            possible = {"curve": possible["curve"]} | possible | {"curve": (True, solves.convergence)}
        drawings = {name: draw for name, (suits, draw) in possible.items() if suits}
    kind = checks.choice("kind", kind or ("curve" if metric else next(iter(drawings))), KINDS)
    if kind not in drawings:
        raise SettingError(f"This cannot be drawn as {kind!r}, only as {', '.join(drawings)}.")
    with matplotlib.rc_context({"text.parse_math": False}):  # a label such as $5 is text
        figure = (
            drawings[kind](shown, metric)
            if kind in ("curve", "heatmap", "ranking")
            else drawings[kind](shown)
        )
    figure._repr_png_ = lambda: _rendered(figure, "png")  # so that a notebook shows it without pyplot
    if path is not None:
        picture = _rendered(figure, Path(path).suffix[1:].lower())
        with replacing(path) as file:
            file.write(picture)
    return figure


def check_picture_path(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise FileError(f"Cannot draw to {path}: its name must end in .png, .svg or .pdf.")


def _rendered(figure: Figure, form: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=form, dpi=120)
    return content.getvalue()
