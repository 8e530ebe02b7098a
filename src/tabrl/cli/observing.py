"""The options that say how observations become states, and continuous actions levels."""

import ast
from typing import Annotated, Any

import typer

from tabrl.errors import SettingError

Observe = Annotated[
    str | None,
    typer.Option(
        metavar="HOW",
        help="Bins, as 10, 6,6,12,12 or 'Bins(10, low=-1, high=1)'; or your function, as module:name.",
    ),
]
Function = Annotated[
    str | None,
    typer.Option("--observe", metavar="FUNCTION", help="The module:name that a saved policy observed with."),
]
Actions = Annotated[
    str | None, typer.Option(metavar="BINS", help="The levels of a continuous action, written like bins.")
]


def observe(text: str | None) -> Any:
    from tabrl.problems.importing import imported

    return imported(text) if text and ":" in text else bins("--observe", text)


def bins(option: str, text: str | None) -> Any:
    """No code is run."""
    from tabrl.problems.spaces.bins import Bins

    if text is None:
        return None
    try:
        node = ast.parse(text.strip(), mode="eval").body
        if not (isinstance(node, ast.Call) and ast.unparse(node.func).lower() in ("bins", "tabrl.bins")):
            return Bins(ast.literal_eval(node))
        named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in node.keywords}
        return Bins(*map(ast.literal_eval, node.args), **named)
    except SettingError:
        raise
    except (SyntaxError, ValueError, TypeError):
        raise SettingError(
            f"Cannot read {option} {text!r}. Write bins as 10, as 6,6,12,12 or as 'Bins(10, low=-1, high=1)'"
            + (", or name a function, as in file.py:name." if option == "--observe" else ".")
        ) from None
