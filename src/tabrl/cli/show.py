"""`tabrl show`."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from tabrl.cli import games, options, output, sweep
from tabrl.errors import SettingError


def show(
    file: Annotated[Path, typer.Argument(metavar="RESULT", help="A saved result, or a sweep's folder.")],
    by: Annotated[
        str | None,
        typer.Option(
            metavar="WHAT", help="A row for each state, action, time, curve point, or player of a game."
        ),
    ] = None,
    deviate: Annotated[
        int | None,
        typer.Option(metavar="PLAYER", help="In a game, show what follows if this player deviates."),
    ] = None,
    rows: Annotated[int, typer.Option(help="The most rows to print; -1 for all.")] = 40,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the table (.csv or .parquet).")
    ] = None,
    plot: options.Plot = None,
    kind: options.Kind = None,
    metric: options.Metric = None,
    dimensions: Annotated[
        str | None, typer.Option(metavar="X,Y", help="The state's two dimensions to draw, by place or name.")
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="DIMENSION=VALUE", help="Fix another dimension in the picture."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show a saved result: a grid as arrows, any policy as a table."""
    from tabrl import checks, plots
    from tabrl.games.files import load_result
    from tabrl.results import display, frames
    from tabrl.results.result import Result

    output.check_paths(out, plot, file)
    if file.is_dir():
        from tabrl.experiments.sweep import Sweep

        return sweep.report(Sweep.load(file), out, plot, kind, metric, None, as_json)
    result = load_result(file)
    picture = table = None
    if not isinstance(result, Result):
        table = games.shown(result, by, deviate)
    elif deviate is not None:
        raise SettingError(f"--deviate is for the result of a game, and {file} holds one learner's.")
    else:
        picture = None if by else display.arrows(result.grid, result.policy)
        by = checks.choice("--by", by or "state", ("state", "action", "time", "curve"))
        if not picture or out or as_json:
            table = result.curve if by == "curve" else result.to_frame(cast(Any, by))
    if out and table is not None:
        frames.write_table(table, out)
    if plot:
        chosen = [options.literal(name.strip()) for name in dimensions.split(",")] if dimensions else None
        fixed = {options.literal(k): options.literal(v) for k, v in options.named_values("--at", at).items()}
        plots.plot(
            result,
            plot,
            kind=cast(Any, kind),
            metric=metric,
            player=deviate or 0,
            dimensions=chosen,
            at=fixed or None,
        )
    if as_json and table is not None:
        output.print_json(result.summary() | {"table": table.to_dicts()})
        return
    print(f"{result}\n")
    print(picture or (table is not None and frames.as_text(table, rows)))
    output.print_written(out, plot)
