"""`tabrl problems`."""

import inspect
from typing import Annotated

import typer

from tabrl.cli import options, output


def problems(
    name: Annotated[str | None, typer.Argument(help="Describe this one in full.")] = None,
    as_json: options.Json = False,
) -> None:
    """List the built-in problems, or describe one and its arguments."""
    from tabrl import checks
    from tabrl.problems.builtin import CATALOG

    texts = {key: inspect.getdoc(build) or "" for key, build in CATALOG.items()}
    defaults = {
        key: {item.name: item.default for item in inspect.signature(CATALOG[key]).parameters.values()}
        for key in (CATALOG if name is None else [checks.choice("The problem", name, CATALOG)])
    }
    if as_json:
        output.print_json({key: {"description": texts[key], "arguments": defaults[key]} for key in defaults})
    elif name is None:
        width = max(map(len, CATALOG))
        print("\n".join(f"{key:{width}}  {text.splitlines()[0]}" for key, text in texts.items()))
    else:
        print(f"{texts[name]}\n\nArguments, with their defaults:")
        print("\n".join(f"  --arg {key}={value!r}" for key, value in defaults[name].items()))
