"""Printing. Results go to standard output, and progress and errors to standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.table import Table

# No markup, since file names may hold brackets. No wrapping, so that paths can be copied.
results = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
notices = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

_LOG_INTERVAL_S = 10


def printable(text: str) -> str:
    """Keeps a file name from sending control codes to the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[..., None]]:
    """Gives `update(done, total, note)`: a bar in a terminal, and a line now and then in a log."""
    columns = (unit, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "{task.description}")
    bar = Progress(*columns, console=notices)
    task, logged_at = bar.add_task("starting", total=None), -float("inf")

    def update(done: int, total: int, note: str = "") -> None:
        nonlocal logged_at
        bar.update(task, completed=done, total=total, description=note)
        is_due = done == total or time.monotonic() - logged_at > _LOG_INTERVAL_S
        if is_due and not notices.is_terminal:
            notices.print(f"{unit} {done}/{total} ({done / total:.0%}) {note}".rstrip())
            logged_at = time.monotonic()

    if notices.is_terminal:
        with bar:
            yield update
    else:
        yield update


def print_scores(scores: dict[str, dict[str, dict[str, Any]]]) -> None:
    """Scores are nested by data set, then by model or baseline, then by metric."""
    for data, rows in scores.items():
        results.print(data)
        table = Table("", *next(iter(rows.values())), box=None)
        for name, row in rows.items():
            table.add_row(name, *map(str, row.values()))
        results.print(table)
