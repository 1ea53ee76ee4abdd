"""Trains from LIBSVM and CSV files of growing size, and prints the time and peak memory of each run.

    python benchmarks/streams.py            # 300 MB and 3 GB; needs 3 GB free in the temporary folder
    python benchmarks/streams.py 30 300

Each run is a whole `mistakebound train` process, on a file that is sorted by label. Peak memory should
stay under 1 GB, and ten times the data should take at most eleven times as long.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROWS = 20_000
MEGABYTE = 10**6

# A child inherits its parent's peak memory, so a small process in between does the measuring.
MEASURE = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(status)
"""


def libsvm_rows(rng, label):
    """40 of 100,000 features a row, the low indices most often. Each class favours half of them."""
    indices = 2 * (50_000 * rng.random((ROWS, 40)) ** 3).astype(int) + 1
    indices += rng.random(indices.shape) < (0.7 if label else 0.3)
    for row in indices:
        row = np.unique(row)
        yield " ".join(f"{i}:{v:.3f}" for i, v in zip(row, rng.random(len(row)), strict=True))


def csv_rows(rng, label):
    """Twenty unscaled numbers and four categories a row."""
    numbers = (rng.normal(size=(ROWS, 20)) + 0.6 * label) * 10.0 ** (np.arange(20) % 4)
    for row, groups in zip(numbers, rng.integers(10, size=(ROWS, 4)), strict=True):
        yield ",".join([*(f"{number:.2f}" for number in row), *(f"group{group}" for group in groups)])


FORMATS = {
    "libsvm": ("", libsvm_rows, ("-1 {}\n", "+1 {}\n")),
    "csv": (",".join(f"column{i}" for i in range(24)) + ",label\n", csv_rows, ("{},no\n", "{},yes\n")),
}


def class_texts(rng, make_rows, lines, shared):
    """The lines of each class, among them `shared` rows of the other, which no model can learn by heart."""
    rows = [list(make_rows(rng, label)) for label in (0, 1)]
    return ["".join(map(lines[k].format, rows[1 - k][:shared] + rows[k])).encode() for k in (0, 1)]


def write(path, header, classes, size):
    """Repeat each class's rows in turn, up to about `size` bytes in all."""
    with path.open("wb") as file:
        file.write(header.encode())
        for text in classes:
            repeats, rest = divmod(size // len(classes), len(text))
            file.writelines([text] * repeats)
            file.write(text[: text.rfind(b"\n", 0, rest) + 1])


def run(*command):
    finished = subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True)
    if finished.returncode:
        sys.exit(finished.stderr)
    return finished.stdout


def measure(data, test, epochs):
    model = data.with_suffix(".model")
    train = ("-m", "mistakebound", "train", data, "--model", model, "--epochs", epochs)
    start = time.perf_counter()
    peak = int(run("-c", MEASURE, sys.executable, *train))
    seconds = time.perf_counter() - start
    return seconds, peak, json.loads(run("-m", "mistakebound", "evaluate", model, test, "--json"))["accuracy"]


def benchmark(name, folder, sizes, epochs):
    header, make_rows, lines = FORMATS[name]
    rng = np.random.default_rng(0)
    classes = class_texts(rng, make_rows, lines, shared=ROWS // 20)
    data, test = folder / f"train.{name}", folder / f"test.{name}"
    write(test, header, class_texts(rng, make_rows, lines, shared=0), 5 * MEGABYTE)
    write(data, header, classes, 20 * MEGABYTE)
    measure(data, test, epochs)  # Fills the compiler's cache.
    first = None
    for size in sizes:
        write(data, header, classes, size * MEGABYTE)
        seconds, peak, accuracy = measure(data, test, epochs)
        data.unlink()
        first = first or seconds
        print(
            f"{name:8}{size:8}{seconds:9.1f}{size * epochs / seconds:7.0f}{peak / MEGABYTE:9.0f}"
            f"{size / sizes[0]:12.1f}{seconds / first:12.1f}{accuracy:15.4f}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sizes", nargs="*", type=int, default=[300, 3000], metavar="MB")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    arguments = parser.parse_args()
    print("format        MB  seconds   MB/s  peak MB  size ratio  time ratio  test accuracy")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.formats:
            benchmark(name, Path(folder), arguments.sizes, arguments.epochs)


if __name__ == "__main__":
    main()
