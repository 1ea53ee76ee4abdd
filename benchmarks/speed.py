"""Runs mistakebound beside its peers on the same data, and prints the tables of docs/performance.md.

    pip install --group bench
    python benchmarks/speed.py                  # all but ONLY_WHEN_NAMED: half an hour, and 4 GB of files
    python benchmarks/speed.py dense sparse

It needs Linux, an idle machine, and the data that docs/performance.md lists.
"""

import argparse
import compileall
import os
import platform
import subprocess
import sys
from importlib.metadata import distributions

import automatic
import in_memory
import live
import multilabel
import on_files
import regression
import tagging
import tiles
from datasets import sparse_rows
from llvmlite.binding import get_host_cpu_name
from race import race, start_table

import mistakebound
from mistakebound.engine.vectors import VECTOR_BYTES


def avx2_only(rounds):
    """Our kernels compiled for a Haswell. The peers keep whatever the processor has."""
    features = "+avx,+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt,+sse4.1,+sse4.2"
    haswell = os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, __file__, "headline", "--rounds", str(rounds)], env=haswell, check=True)


def headline(rounds):
    for task, dtype in [("even/odd", "uint8"), ("ten classes", "uint8"), ("ten classes", "float32")]:
        race(f"Fashion-MNIST {task}, {dtype}", in_memory.in_file_order(in_memory.pixels(task, dtype)), rounds)
    race("Sparse", in_memory.in_file_order(sparse_rows(400_000, 2**18)), rounds)
    on_files.table_to_model(rounds, only_training=True)


PARTS = {
    "table": on_files.table_to_model,
    "text": on_files.text_to_model,
    "weighted-text": on_files.weighted_text_beside_the_release,
    "file": on_files.file_to_model,
    "auto-tables": automatic.tables,
    "catboost": automatic.tables_beside_catboost,
    "tiles": tiles.beside_the_release,
    "large-table": tiles.beside_lightgbm,
    "auto-texts": automatic.texts,
    "regression": regression.tables,
    "regression-in-memory": regression.in_memory,
    "multilabel": multilabel.texts,
    "multilabel-shapes": multilabel.other_shapes,
    "many-labels": multilabel.many_labels,
    "live": live.one_event,
    "drift": live.drift,
    "tagging": tagging.tagging,
    "dense": in_memory.dense,
    "sparse": in_memory.wide_and_sparse,
    "one-row": in_memory.one_row,
    "grid": in_memory.grid,
    "variants": in_memory.variants,
    "start-up": on_files.start_up,
    "first-command": on_files.first_command,
    "proportion": on_files.in_proportion,
    "growth": in_memory.growth,
    "reading": on_files.reading,
    "study": on_files.study,
    "avx2": avx2_only,
}
# These take long, or need a checkout of a release.
ONLY_WHEN_NAMED = (
    "catboost",
    "multilabel",
    "multilabel-shapes",
    "many-labels",
    "tiles",
    "weighted-text",
    "first-command",
)
PEERS = [
    "lightgbm",
    "numba",
    "scikit-learn",
    "mlpack",
    "vowpalwabbit",
    "river",
    "svmloader",
    "python-crfsuite",
    "napkinxc",
    "fasttext",
    "fasttext-wheel",
    "catboost",
]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.parts == ["headline"]:  # The process that `avx2_only` starts.
        return headline(arguments.rounds)
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    print(f"{get_host_cpu_name()} with {8 * VECTOR_BYTES}-bit vectors, Python {platform.python_version()}")
    installed = {each.name.lower(): each.version for each in distributions()}
    print(", ".join(f"{name} {installed[name]}" for name in PEERS if name in installed))
    compileall.compile_dir(mistakebound.__path__[0], quiet=1)  # As pip has done for the peers.
    for name in arguments.parts or [part for part in PARTS if part not in ONLY_WHEN_NAMED]:
        print(f"\n### {name}", flush=True)
        start_table()
        PARTS[name](arguments.rounds)


if __name__ == "__main__":
    main()
