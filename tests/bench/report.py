"""Timing single requests, and printing figures as Markdown."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence

Clock = Callable[[], float]


def median_ms(
    work: Callable[[], object],
    times: int = 21,
    clock: Clock = time.perf_counter,
    prepare: Callable[[], object] = lambda: None,
) -> float:
    """The median time of `work`. Unless it is run only once, a further run warms it first.

    `prepare` comes before each run, and is not timed.
    """
    taken = []
    for _ in range(times + (times > 1)):
        prepare()
        started = clock()
        work()
        taken.append(clock() - started)
    return statistics.median(taken[-times:]) * 1000


def cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in [heads, ["---"] * len(heads), *rows]:
        print(f"| {' | '.join(map(cell, row))} |")
    print(flush=True)
