"""Numba's long report on what it cannot compile, as one sentence."""

import linecache
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FunctionType

from tabrl.errors import TabrlError


@contextmanager
def explained(functions: Sequence[FunctionType], remedy: str, error: type[TabrlError]) -> Iterator[None]:
    """Raise `error` with the line of the user's `functions` that Numba refuses, the cause and `remedy`."""
    try:
        yield
    except Exception as refusal:  # on code that it does not expect, Numba raises errors of any kind
        text = re.sub(r"\x1b\[[0-9;]*m", "", str(refusal) or repr(refusal))
        raise error(f"Numba cannot compile {_place(text, functions)}: {_cause(text)} {remedy}") from None


def _cause(text: str) -> str:
    if own := re.search(r"tabrl: (.*)", text):
        return own.group(1)
    if re.search(r">>> (static_)?setitem\((readonly|global list)", text):
        return "compiled code cannot change a global array or list. Work on a copy."
    if ">>> tuple(" in text:
        return "a compiled tuple cannot be made from a list. Write out its parts, as in (stock[1], order)."
    if call := re.search(r">>> (.*)", text):
        return f"it does not support {call.group(1)[:200]}."
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in")]
    return lines[0][:200].rstrip(":.") + "."


def _place(text: str, functions: Sequence[FunctionType]) -> str:
    """The first line of the user's that the report names."""
    files = {function.__code__.co_filename for function in functions}
    for shown, number in re.findall(r'File "(.+?)", line (\d+)', text):
        for file in files:
            if file.endswith(shown.lstrip("./")):
                source = linecache.getline(file, int(number)).strip()
                return f"line {number} of {file}" + (f" (`{source}`)" if source else "")
    if not functions:
        return "the function"
    code = functions[0].__code__
    return f"{code.co_name} (line {code.co_firstlineno} of {code.co_filename})"
