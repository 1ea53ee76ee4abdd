"""Trains in four shards on one worker and on two, and prints the time and the bytes moved per epoch.

    python benchmarks/cluster.py                  # a made-up LIBSVM file of 1,000 MB
    python benchmarks/cluster.py --megabytes 50
    python benchmarks/cluster.py FILE...          # such as Fashion-MNIST's training images

The workers are processes of one thread on this machine. "start" runs to the end of the first epoch, so it
covers the reading; "epoch" is the median of the later ones. The bytes are all that crossed the loopback
interface in such an epoch, so keep the machine quiet. No model file is written.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from streams import FORMATS, MEGABYTE, class_texts, write

from mistakebound import train
from mistakebound.cluster.connection import connected

SHARDS = 4


def loopback_bytes():
    interfaces = psutil.net_io_counters(pernic=True)
    return (interfaces.get("lo") or interfaces["lo0"]).bytes_sent


def measure(files, epochs, **options):
    """The seconds to the end of the first epoch, a later epoch's seconds and bytes, and the model."""
    starts = {}

    def note_start(stage, done, total, note=""):
        if stage.startswith("Epoch") and stage not in starts:
            starts[stage] = time.perf_counter(), loopback_bytes()

    train(files, epochs=1, **options)  # Fills the compiler's and the disk's caches.
    began = time.perf_counter()
    model = train(files, epochs=epochs, progress=note_start, **options)
    later = np.array(list(starts.values())[1:])
    return later[0, 0] - began, *np.median(np.diff(later, axis=0), axis=0), model


def benchmark(files, epochs):
    print("workers  start s  epoch s  MB moved per epoch")
    start, epoch, _, _ = measure(files, epochs)
    print(f"{'none':>7}{start:9.2f}{epoch:9.3f}", flush=True)
    results = []
    for workers in (1, 2):
        with connected("local", most_workers=workers) as client:
            start, epoch, moved, model = measure(files, epochs, cluster=client, shards=SHARDS)
            print(f"{len(client.nthreads()):7}{start:9.2f}{epoch:9.3f}{moved / MEGABYTE:20.2f}", flush=True)
        results.append((start, epoch, model.estimator.coef_))
    (start, epoch, weights), (start_of_two, epoch_of_two, weights_of_two) = results
    print(f"From one worker to two: start {start / start_of_two:.2f}×, epoch {epoch / epoch_of_two:.2f}×.")
    print(f"The weights take {weights.nbytes / MEGABYTE:.2f} MB.")
    if not np.array_equal(weights, weights_of_two):
        raise SystemExit("The two clusters learnt different weights.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", metavar="FILE")
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--epochs", type=int, default=8, choices=range(3, 101), metavar="3..100")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not arguments.files:
            rng, arguments.files = np.random.default_rng(0), [Path(folder, "train.libsvm")]
            header, rows, lines = FORMATS["libsvm"]
            classes = class_texts(rng, rows, lines, shared=1000)
            write(arguments.files[0], header, classes, arguments.megabytes * MEGABYTE)
        benchmark(arguments.files, arguments.epochs)


if __name__ == "__main__":
    main()
