"""Telling a waiting user what is going on, on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def bar(title: str, *, at_once: bool = False) -> Iterator[Callable[[int, int], None] | None]:
    """A `progress` callback. It draws only on a terminal, and unless `at_once` only after a wait."""
    began = time.monotonic()
    drawn: list[Any] = []

    def show(done: int, total: int) -> None:
        if not drawn and (at_once or time.monotonic() - began > 0.3) and done < total:
            from rich.console import Console
            from rich.progress import Progress

            display = stack.enter_context(
                Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
            drawn.append((display, display.add_task(title)))
        for display, task in drawn:
            display.update(task, completed=done, total=total)

    with ExitStack() as stack:
        if at_once and sys.stderr.isatty():
            show(0, 1)
        yield show if sys.stderr.isatty() else None


@contextmanager
def compiling_told() -> Iterator[None]:
    """Say once that kernels are being compiled: at once on a terminal, and otherwise after a success."""
    told: list[bool] = []

    def tell(_: Any) -> bool:
        if not told and sys.stderr.isatty():
            print("tabrl: compiling, which takes a few seconds and is done only once.", file=sys.stderr)
        told.append(True)
        return False

    log = logging.getLogger("tabrl.compiling")
    level = log.level
    log.setLevel(logging.INFO)
    log.addFilter(tell)
    try:
        yield
    finally:
        log.removeFilter(tell)
        log.setLevel(level)
    if told and not sys.stderr.isatty():
        print("tabrl: this run spent a few seconds compiling, which is done only once.", file=sys.stderr)
