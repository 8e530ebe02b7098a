"""Pictures of results and sweeps. Matplotlib is imported only to draw one."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

from tabrl import checks
from tabrl.errors import FileError, SettingError
from tabrl.files import PathLike, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Kind = Literal["curve", "heatmap", "ranking", "grid", "policy", "values", "fit", "deviation"]
KINDS = get_args(Kind)


def plot(
    shown: Any,
    path: PathLike | None = None,
    *,
    kind: Kind | None = None,
    metric: str | None = None,
    player: int = 0,
    dimensions: Sequence[int | str] | None = None,
    at: Mapping[int | str, Any] | None = None,
) -> Figure:
    """Draw a result or a sweep.

    Parameters
    ----------
    shown : Result, GameResult or Sweep
        What to draw.
    path : str or path, optional
        Where to save the picture, as .png, .svg or .pdf.
    kind : str, optional
        By default, the one that suits best. Any run has a "curve". A result may also have a "grid" (values
        and arrows on a map), a "policy" (actions and values over two parts of the state), "values", or a
        "fit" (the gain, and the changes behind it). A sweep has a "ranking", and over two settings a
        "heatmap". A game has a "deviation": what follows when a player is forced off the cycle.
    metric : str, optional
        The column of the curves, or a sweep's measure.
    player : int
        Who deviates.
    dimensions : pair of int or str, optional
        The parts of the state to draw across and up, by place or by column name. The others are averaged
        over, or drawn in rows if there is one with few values.
    at : dict, optional
        Values at which to fix other parts of the state instead, such as `{2: 0.5}`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = tabrl.plot(tabrl.solve("FrozenLake-v1", gamma=0.99), "lake.png")
    """
    import matplotlib

    from tabrl.games.result import GameResult
    from tabrl.plots import curves, games, logs, maps, planes, solves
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
        sizes = planes.dimensions_of(shown)
        plane = partial(planes.draw, dimensions=dimensions, at=at)
        policy = (bool(sizes) and shown.policy is not None, partial(plane, actions=True))
        possible: dict[str, tuple[bool, Any]] = {
            "fit": (shown.gain is not None, logs.draw_fit),
            "grid": (shown.grid is not None, maps.grid),
            **({"policy": policy} if planes.is_whole(sizes) else {}),
            "curve": (bool(shown.history), curves.of_result),
            "policy": policy,
            "values": (True, partial(plane, actions=False) if sizes else maps.values),
        }
        if "delta" in shown.history:  # whoever tracked a solve wants to see that first
            possible = {"curve": possible["curve"]} | possible | {"curve": (True, solves.convergence)}
        if dimensions is not None or at is not None:
            if not sizes:
                raise SettingError(f"The states of {shown.problem} do not have two dimensions to draw.")
            possible = {name: possible[name] for name in ("policy", "values")}
        drawings = {name: draw for name, (suits, draw) in possible.items() if suits}
    kind = cast(Kind, checks.choice("kind", kind or ("curve" if metric else next(iter(drawings))), KINDS))
    if kind not in drawings:
        raise SettingError(f"This cannot be drawn as {kind!r}, only as {', '.join(drawings)}.")
    with matplotlib.rc_context({"text.parse_math": False}):  # a label such as $5 is text
        figure: Figure = (
            drawings[kind](shown, metric)
            if kind in ("curve", "heatmap", "ranking")
            else drawings[kind](shown)
        )
    vars(figure)["_repr_png_"] = lambda: _rendered(
        figure, "png"
    )  # so that a notebook shows it without pyplot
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
