"""`tabrl compare`."""

from pathlib import Path
from typing import Annotated

import typer

from tabrl.cli import logs, options, output, runs, sources
from tabrl.errors import SettingError

_POLICY = "A saved result, a policy's table, uniform, or yours as module:name; NAME=... gives it a name."


@logs.with_log_columns
def compare(
    source: sources.Source,
    columns: logs.Columns,
    named: Annotated[list[str] | None, typer.Argument(metavar="POLICY...", help=_POLICY)] = None,
    policy: Annotated[
        list[str] | None, typer.Option(metavar="POLICY", help="The same, as an option.")
    ] = None,
    gamma: options.Gamma = None,
    episodes: Annotated[
        str | None, typer.Option(metavar="N", help="To simulate, if there is no model.")
    ] = None,
    seed: options.Seed = None,
    arguments: options.Arguments = None,
    trust: options.Trust = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the table (.csv or .parquet).")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Say what each policy gains over what a log did, or on a problem over the first policy."""
    from tabrl.results import frames
    from tabrl.verbs import comparison

    texts = [*(named or []), *(policy or [])]
    given: dict[str, str] = {}
    for text in texts:
        name, equals, rest = text.partition("=")
        given |= {name: rest} if equals and not Path(text).exists() else {text: text}
    if not given or len(given) < len(texts):
        raise SettingError(f"Name each policy once. {_POLICY}")
    output.check_paths(out, None, source, *given.values())
    table = comparison.compare(
        sources.read(source, columns, arguments, trust),
        {name: runs.policy(text) for name, text in given.items()},
        gamma=gamma,
        seed=seed,
        episodes=options.whole("episodes", episodes),
    )
    if out is not None:
        frames.write_table(table, out)
    if as_json:
        output.print_json({"table": table.to_dicts()})
        return
    output.print_table(table.drop("note"), table.height)
    baseline = "what was done" if logs.is_table(source) else "the first policy"
    print(f"\nGains are over {baseline}, with 95% intervals.")
    for name, note in table.select("policy", "note").drop_nulls().rows():
        print(f"{name!r}: {note}.")
    output.print_written(out)
