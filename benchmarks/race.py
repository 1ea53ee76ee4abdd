"""Times contestants in turn, so that a busy moment slows them all, and prints Markdown tables."""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from streams import MEASURE, MEGABYTE

PEERS = ("scikit-learn", "mlpack", "Vowpal Wabbit", "River", "svmloader", "LightGBM", "before")
PATIENCE = 20  # seconds for all rounds of a race; slower peers get fewer
_last_header = []


@dataclass
class Entry:
    name: str
    run: Callable[[], object]
    accuracy: Callable[[object], float] | None = None  # of what `run` returned
    peak: Callable[[], int] | None = None  # bytes, if the work is not done in this process

    @property
    def is_ours(self):
        return not self.name.startswith(PEERS)


def process(name, *arguments, accuracy=None):
    """An entry that is a whole Python process."""
    command = [sys.executable, *map(str, arguments)]

    def peak():
        return int(
            subprocess.check_output([sys.executable, "-c", MEASURE, *command], stderr=subprocess.DEVNULL)
        )

    return Entry(name, lambda: subprocess.run(command, check=True, capture_output=True), accuracy, peak)


def _status(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def added_memory(run):
    """The most bytes that `run` adds to this process, by Linux's own count, and its result."""
    Path("/proc/self/clear_refs").write_text("5")
    before, result = _status("VmRSS"), run()
    return _status("VmHWM") - before, result


def start_table():
    _last_header.clear()


def print_row(cells):
    """A row of a table, from a dict. Its keys are the header, which is printed when it changes."""
    if list(cells) != _last_header:
        _last_header[:] = cells
        print(f"\n| {' | '.join(cells)} |\n|{'---|' * len(cells)}")
    print(f"| {' | '.join(map(str, cells.values()))} |", flush=True)


def duration(seconds):
    value, unit = next(
        (seconds * k, u) for k, u in ((1, "s"), (1e3, "ms"), (1e6, "µs")) if seconds * k >= 1 or k == 1e6
    )
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def times(ratio):
    return f"{ratio:.{2 if ratio < 3 else 1 if ratio < 30 else 0}f}×"


def race(title, entries, rounds, per=1, warm=False):
    """Print each entry's median time for one of `per` items, and how many times the first entry's it is.

    If the first is a peer, the ratio is inverted, so that above 1 always means that we are faster.

    With `warm`, each timed run follows an untimed one of its own. A virtual machine is slow to get back
    memory that it has left idle, which would else penalise whoever follows the slowest entry.
    """
    figures, spent = [], 0.0
    for entry in entries:
        if entry.is_ours:
            entry.run()  # Fills the compiler's cache. The next run fills the others for everyone.
        start = time.perf_counter()
        peak, result = (entry.peak(), None) if entry.peak else added_memory(entry.run)
        spent += (time.perf_counter() - start) * (1 + warm)
        figures.append((peak / MEGABYTE, f"{entry.accuracy(result):.4f}" if entry.accuracy else ""))
    seconds = [[] for _ in entries]
    for _ in range(max(1, min(rounds, int(PATIENCE / spent)))):
        for entry, its_seconds in zip(entries, seconds, strict=True):
            if warm:
                entry.run()
            start = time.perf_counter()
            entry.run()
            its_seconds.append((time.perf_counter() - start) / per)
    medians = list(map(statistics.median, seconds))
    for entry, median, (peak, accuracy) in zip(entries, medians, figures, strict=True):
        is_first = entry is entries[0]
        cells = {"Work": title * is_first, "By": entry.name, "Time": duration(median)}
        ratio = median / medians[0] if entries[0].is_ours else medians[0] / median
        cells |= {"Ratio": "" if is_first else times(ratio), "Peak MB": f"{peak:z,.0f}"}
        print_row(cells | {"Accuracy": accuracy})
