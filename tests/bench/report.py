"""Timing single requests, and printing figures as Markdown."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence

Clock = Callable[[], float]


def median_ms(
    work: Callable[[], object], times: int = 21, clock: Clock = time.perf_counter
) -> float:
    """The median time of `work`, after one run to warm it."""
    work()
    taken = []
    for _ in range(times):
        started = clock()
        work()
        taken.append(clock() - started)
    return statistics.median(taken) * 1000


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def cell(value: object) -> str:
        if not isinstance(value, float):
            return str(value)
        return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"

    for row in [heads, ["---"] * len(heads), *rows]:
        print(f"| {' | '.join(map(cell, row))} |")
    print(flush=True)
