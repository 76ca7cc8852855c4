"""Printing. Results go to standard output, and progress and errors to standard error."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console

# No markup, since file names may hold brackets. No wrapping, so that paths can be copied.
results = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
notices = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

_LOG_INTERVAL_S = 10
_MAX_FAULTS = 50


def printable(text: str) -> str:
    """Keeps a file name from sending control codes to the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[..., None]]:
    """Gives `update(done, total, note)`: a bar in a terminal, and a line now and then in a log."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (unit, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "{task.description}")
    bar = Progress(*columns, console=notices)
    task, logged_at = bar.add_task("starting", total=None), -float("inf")

    def update(done: int, total: int, note: str = "") -> None:
        nonlocal logged_at
        bar.update(task, completed=done, total=total, description=note)
        is_due = done == total or time.monotonic() - logged_at > _LOG_INTERVAL_S
        if is_due and not notices.is_terminal:
            notices.print(f"{unit} {done}/{total} ({done / max(total, 1):.0%}) {note}".rstrip())
            logged_at = time.monotonic()

    if notices.is_terminal:
        with bar:
            yield update
    else:
        yield update


def counted[T](items: Iterable[T], total: int, unit: str) -> Iterator[T]:
    with progress_bar(unit) as update:
        for done, item in enumerate(items, start=1):
            yield item
            update(done, total)


def notify(message: str) -> None:
    notices.print(printable(message))


def print_fields(fields: dict[str, Any]) -> None:
    """Leaves out those that are None."""
    width = max(map(len, fields)) + 2
    for name, value in fields.items():
        if value is not None:
            results.print(printable(f"  {name:<{width}}{value}"))


def print_faults(faults: dict[str, str]) -> None:
    for name, reason in sorted(faults.items())[:_MAX_FAULTS]:
        results.print(printable(f"    {name}: {reason}"))
    if len(faults) > _MAX_FAULTS:
        results.print(f"    and {len(faults) - _MAX_FAULTS} more")


def print_scores(scores: dict[str, dict[Any, dict[Any, Any]]]) -> None:
    """Scores are nested by data set, then by model or baseline, then by metric."""
    for data, rows in scores.items():
        cells = [["", *next(iter(rows.values()))]]
        for name, row in rows.items():
            shown = (
                "-" if value is None or value != value else str(value) for value in row.values()
            )
            cells.append([printable(name), *shown])
        first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        results.print(printable(data))
        for name, *values in cells:  # not a rich table, which would cut figures off to fit
            results.print(
                "", name.ljust(first), *map(str.rjust, values, widths, strict=False), sep="  "
            )
