"""Each learner's accuracy and time on real data, and the kernel learner against scikit-learn's SVC.

    python benchmarks/accuracy.py learners   # a few minutes
    python benchmarks/accuracy.py tune       # a quarter of an hour: the evidence for KERNEL_SETTINGS
    python benchmarks/accuracy.py svc        # ten minutes, most of them SVC's

Settings and epochs are chosen on the last sixth of the training rows, never on the test rows.
"""

import argparse
import time

import numpy as np
from datasets import fashion_mnist, study_files
from race import added_memory
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC
from streams import MEGABYTE

from mistakebound import (
    AROW,
    KernelPerceptron,
    PassiveAggressive,
    Perceptron,
    VotedPerceptron,
    Winnow,
    load_libsvm,
)

LEARNERS = {
    "Perceptron": (Perceptron(), {}),
    "Perceptron, averaged": (Perceptron(average=True), {}),
    "PassiveAggressive, averaged": (PassiveAggressive(average=True), {"C": [1, 0.1, 0.01, 0.001]}),
    "AROW": (AROW(), {"r": [1, 10, 100], "average": [False, True]}),
    "Winnow": (Winnow(), {"eta0": [0.5, 0.1, 0.01, 0.001]}),
    "VotedPerceptron": (VotedPerceptron(), {}),
}
KERNEL_GRID = [{"gamma": [0.01, 0.02, 0.04], "margin": [1]}, {"gamma": [0.02], "margin": [0, 0.3]}]
PLAIN, ROOTS = "pixels / 255", "√(pixels / 255)"
# From `tune`: the best on each form of the pixels, and the cheapest that passes 0.90 there.
KERNEL_SETTINGS = [
    (PLAIN, {"gamma": 0.02, "margin": 0.3, "max_iter": 5}),
    (ROOTS, {"gamma": 0.04, "margin": 1, "max_iter": 5}),
    (ROOTS, {"gamma": 0.02, "margin": 0, "max_iter": 4}),
]


def scaled_pixels(form=PLAIN):
    X, y, X_test, y_test = fashion_mnist()
    X, X_test = (images / np.float32(255) for images in (X, X_test))
    return (np.sqrt(X), y, np.sqrt(X_test), y_test) if form == ROOTS else (X, y, X_test, y_test)


def phishing():
    files = study_files("phishing")
    X, y = load_libsvm(files.train)
    return X, y, *load_libsvm(files.test, n_features=X.shape[1])


def choose(model, grid, X, y, show=False):
    """The settings, `max_iter` among them, that do best on the last sixth of the rows."""
    cut, results = len(y) * 5 // 6, []
    for settings in ParameterGrid(grid):
        tried = clone(model).set_params(**settings).fit(X[:cut], y[:cut], X_val=X[cut:], y_val=y[cut:])
        curve = tried.history_["val_accuracy"]
        results.append((max(curve), settings | {"max_iter": int(np.argmax(curve)) + 1}))
        if show:
            print(f"  {settings}: {curve}", flush=True)
    return max(results, key=lambda result: result[0])[1]


def measure(name, model, settings, X, y, X_test, y_test):
    def fit_and_predict():
        start = time.perf_counter()
        fitted = clone(model).set_params(**settings).fit(X, y)
        middle = time.perf_counter()
        return fitted.score(X_test, y_test), middle - start, time.perf_counter() - middle

    clone(model).fit(X[:100], y[:100]).predict(X[:1])  # Fills the compiler's cache.
    peak, (accuracy, fitting, predicting) = added_memory(fit_and_predict)
    print(
        f"  {name:30}{accuracy:8.4f}  fit {fitting:7.3f} s  predict {predicting:7.3f} s"
        f"{peak / MEGABYTE:7.0f} MB added  {settings}",
        flush=True,
    )
    return fitting + predicting


def learners():
    kernel = {"KernelPerceptron": (KernelPerceptron(), {"margin": [0, 0.5, 1.5]})}
    on_pixels = {name: entry for name, entry in LEARNERS.items() if name != "Winnow"}
    for title, data, table in [
        ("Phishing", phishing(), LEARNERS | kernel),
        ("Fashion-MNIST", scaled_pixels(), on_pixels),
    ]:
        print(title)
        for name, (model, grid) in table.items():
            measure(name, model, choose(model, grid, *data[:2]), *data)


def tune():
    for form in (PLAIN, ROOTS):
        print(form)
        print(
            "  chosen:",
            choose(KernelPerceptron(max_iter=5), KERNEL_GRID, *scaled_pixels(form)[:2], show=True),
        )


def svc():
    print("Our matrix products use every core. SVC uses one, and has no setting for more.")
    theirs = measure(f"SVC, {ROOTS}", SVC(), {"C": 10, "cache_size": 4000}, *scaled_pixels(ROOTS))
    for form, settings in KERNEL_SETTINGS:
        ours = measure(f"Kernel, {form}", KernelPerceptron(), settings, *scaled_pixels(form))
        print(f"    {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (learners, tune, svc)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
