"""How the players of a game learned, and how they answer a deviation."""

from contextlib import suppress

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tabrl import checks
from tabrl.errors import TabrlError
from tabrl.games.result import GameResult
from tabrl.plots.curves import canvas, line

_METRICS = ("mean_return", "reward_per_step", "td_error")
_MARKERS = "os^vD"


def curves(result: GameResult, metric: str | None) -> Figure:
    metric = checks.choice("metric", metric or _METRICS[not result.episodes], _METRICS)
    figure, axes = canvas(result.problem, "steps", metric, result.players[0].gamma)
    for player, own in enumerate(result.players):
        line(axes, own.history["steps"], own.history[metric], label=f"player {player}: {own.method:.60}")
    axes.legend(fontsize="small")
    return figure


def impulse_response(result: GameResult, player: int) -> Figure:
    table, game = result.impulse_response(player), result.game
    assert game is not None
    figure = Figure(figsize=(7.5, 5.6), layout="constrained")
    figure.suptitle(f"{result.problem}: player {player} is forced to deviate in period 1")
    top, bottom = figure.subplots(2, sharex=True)
    for axes, column in ((top, "action"), (bottom, "reward")):
        for seat in range(game.players):
            rows = table.filter(table["player"] == seat)
            drawn = line(axes, rows["period"].to_numpy(), rows[column].to_numpy(), label=f"player {seat}")
            drawn.set(marker=_MARKERS[seat % len(_MARKERS)], fillstyle="none")
        axes.set_ylabel(column)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    labels = list(game.actions[player])
    if len(labels) <= 10 and not all(isinstance(label, int | float) for label in labels):
        top.set_yticks(range(len(labels)), map(str, labels))
    for level, name, style in zip(game.benchmarks or (), ("competition", "collusion"), ":-", strict=False):
        bottom.axhline(level, color="grey", linestyle=style, linewidth=1, label=name)
    bottom.set_xlabel("period")
    bottom.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(*bottom.get_legend_handles_labels(), loc="outside lower center", ncols=4, fontsize="small")
    return figure


def can_deviate(result: GameResult, player: int) -> bool:
    with suppress(TabrlError):
        return bool(result.impulse_response(player).height)
    return False
