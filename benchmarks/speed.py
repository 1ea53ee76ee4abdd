"""Runs mistakebound beside scikit-learn, mlpack, Vowpal Wabbit, River and svmloader, on the same data.

    pip install --group bench
    python benchmarks/speed.py                  # everything: twenty minutes, and 5 GB of temporary files
    python benchmarks/speed.py dense sparse

Times include validation of the input. A ratio above 1 means that the first entry is faster. Peak
memory is what a call adds to this process, or that of a whole process. It needs Linux and an idle machine.
"""

import argparse
import compileall
import platform
from importlib.metadata import version

import automatic
import in_memory
import live
import on_files
import tagging
from llvmlite.binding import get_host_cpu_name

import mistakebound
from mistakebound.engine.vectors import VECTOR_BYTES

PARTS = {
    "dense": in_memory.dense,
    "sparse": in_memory.wide_and_sparse,
    "variants": in_memory.variants,
    "one-row": in_memory.one_row,
    "grid": in_memory.grid,
    "growth": in_memory.growth,
    "reading": on_files.reading,
    "file": on_files.file_to_model,
    "table": on_files.table_to_model,
    "text": on_files.text_to_model,
    "proportion": on_files.in_proportion,
    "start-up": on_files.start_up,
    "study": on_files.study,
    "tagging": tagging.tagging,
    "auto-tables": automatic.tables,
    "auto-texts": automatic.texts,
    "live": live.one_event,
    "drift": live.drift,
}
PEERS = [
    "lightgbm",
    "numba",
    "scikit-learn",
    "mlpack",
    "vowpalwabbit",
    "river",
    "svmloader",
    "python-crfsuite",
]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    print(f"{get_host_cpu_name()} with {8 * VECTOR_BYTES}-bit vectors, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in PEERS))
    compileall.compile_dir(mistakebound.__path__[0], quiet=1)  # As pip has done for the peers.
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.rounds)


if __name__ == "__main__":
    main()
