"""Times contestants in turn, so that a busy moment slows them all, and prints a table of the results."""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from streams import MEASURE, MEGABYTE


@dataclass
class Entry:
    name: str
    run: Callable[[], object]
    accuracy: Callable[[object], float] | None = None  # of what `run` returned
    peak: Callable[[], int] | None = None  # bytes, if the work is not done in this process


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


def race(title, entries, rounds, unit=("ms", 1e3), note="", warm=False):
    """Print each entry's median time, and its ratio to the first entry's with the range over the rounds.

    With `warm`, each timed run follows an untimed one of its own. A virtual machine is slow to get back
    memory that it has left idle, which would else penalise whoever follows the slowest entry.
    """
    figures = []
    for entry in entries:
        result = entry.run()  # Fills the compiler's and the disk's caches.
        added, result = (entry.peak(), result) if entry.peak else added_memory(entry.run)
        accuracy = f"{entry.accuracy(result):.4f}" if entry.accuracy else ""
        figures.append((added / MEGABYTE, accuracy))
    times = [[] for _ in entries]
    for _ in range(rounds):
        for entry, its_times in zip(entries, times, strict=True):
            if warm:
                entry.run()
            start = time.perf_counter()
            entry.run()
            its_times.append(time.perf_counter() - start)
    print(f"\n{title:52}{unit[0]:>10}{'ratio':>8}{'range':>14}{'peak MB':>9}{'accuracy':>10}")
    for entry, its_times, (peak, accuracy) in zip(entries, times, figures, strict=True):
        median, ratios = (
            statistics.median(its_times),
            [a / b for a, b in zip(its_times, times[0], strict=True)],
        )
        ratio, spread = median / statistics.median(times[0]), f"{min(ratios):.1f}-{max(ratios):.1f}"
        print(f"  {entry.name:50}{median * unit[1]:10.1f}{ratio:8.2f}{spread:>14}{peak:9.0f}{accuracy:>10}")
    print(f"  ({note})\n" if note else "", end="", flush=True)
