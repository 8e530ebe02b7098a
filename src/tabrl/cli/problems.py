"""`tabrl problems`."""

import inspect
from typing import Annotated

import typer

from tabrl.cli import options, output


def problems(
    name: Annotated[str | None, typer.Argument(help="Describe this one in full.")] = None,
    as_json: options.Json = False,
) -> None:
    """List the built-in problems and games, or describe one and its arguments."""
    from tabrl import checks
    from tabrl.games import builtin as games
    from tabrl.problems import builtin

    catalog = builtin.CATALOG | games.CATALOG
    texts = {
        key: (inspect.getdoc(build) or "").split("\n\nAttributes\n")[0] for key, build in catalog.items()
    }
    defaults = {
        key: {item.name: item.default for item in inspect.signature(catalog[key]).parameters.values()}
        for key in (catalog if name is None else [checks.choice("The problem", name, catalog)])
    }
    if as_json:
        output.print_json({key: {"description": texts[key], "arguments": defaults[key]} for key in defaults})
    elif name is None:
        width = max(map(len, catalog))
        print("\n".join(f"{key:{width}}  {text.splitlines()[0]}" for key, text in texts.items()))
    else:
        print(f"{texts[name]}\n\nArguments, with their defaults:")
        print("\n".join(f"  --arg {key}={value!r}" for key, value in defaults[name].items()))
