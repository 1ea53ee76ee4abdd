"""Fits on rows that are already in memory."""

import timeit
from functools import partial
from itertools import product

import mlpack
import numpy as np
import river.linear_model
from datasets import dense_rows, fashion_mnist, sparse_rows, study_files
from race import Entry, duration, print_row, race, times
from sklearn import linear_model
from sklearn.utils.parallel import Parallel, delayed

from mistakebound import PassiveAggressive, Perceptron, load_libsvm
from mistakebound.experiments.candidates import grids, named_recipes
from mistakebound.experiments.examples import Folds
from mistakebound.experiments.grid_search import cross_validate
from mistakebound.experiments.targets import ClassTarget
from mistakebound.tasks.classify.metrics import accuracy
from mistakebound.tasks.classify.task import Classification
from mistakebound.training.folds import LabelledRows
from mistakebound.training.pool import Pool
from mistakebound.training.splits import Split

EPOCHS = 10
SGD = partial(linear_model.SGDClassifier, penalty=None, tol=None, max_iter=EPOCHS, n_jobs=2, random_state=0)
THEIR_PERCEPTRON = partial(SGD, loss="perceptron", learning_rate="constant", eta0=1)


def fitting(name, model, X, y, X_test, y_test):
    return Entry(name, lambda: model.fit(X, y), lambda fitted: fitted.score(X_test, y_test))


def reading(*arrays):
    words = [array.ravel()[: array.size // 8 * 8].view(np.uint64) for array in arrays]
    return Entry("only reading it ten times", lambda: [w.max() for w in words * EPOCHS])


def with_mlpack(X, y, X_test, y_test):
    def accuracy(output):
        return np.mean(
            mlpack.perceptron(input_model=output["output_model"], test=X_test)["predictions"] == y_test
        )

    return Entry("mlpack", lambda: mlpack.perceptron(training=X, labels=y, max_iterations=EPOCHS), accuracy)


def pixels(task, dtype):
    X, y, X_test, y_test = fashion_mnist()
    y, y_test = (labels if task == "ten classes" else 1 - labels % 2 for labels in (y, y_test))
    return X.astype(dtype), y, X_test.astype(dtype), y_test


def in_file_order(data):
    theirs = linear_model.Perceptron(tol=None, max_iter=EPOCHS, shuffle=False, n_jobs=2)
    return [fitting("mistakebound", Perceptron(shuffle=False), *data), fitting("scikit-learn", theirs, *data)]


def dense(rounds):
    for task, dtype in product(["even/odd", "ten classes"], ["uint8", "float32", "float64"]):
        data = pixels(task, dtype)
        others = [with_mlpack(*data)] if dtype == "float64" else []  # It would convert the other types.
        race(
            f"Fashion-MNIST {task}, {dtype}",
            [*in_file_order(data), *others, reading(data[0])],
            rounds,
        )


def wide_and_sparse(rounds):
    data = sparse_rows(400_000, 2**18)
    title = f"Sparse, 400,000 × 2¹⁸, {data[0].nnz / 400_000:.0f} values a row"
    race(title, [*in_file_order(data), reading(data[0].data, data[0].indices)], rounds)


def variants(rounds):
    """Shuffled epochs, which are what users run."""
    pairs = {
        "perceptron": (Perceptron(), THEIR_PERCEPTRON()),
        "averaged": (Perceptron(average=True), THEIR_PERCEPTRON(average=True)),
        "PA": (PassiveAggressive(), SGD(learning_rate="pa1", eta0=1)),
    }
    for title, make_data in {
        "even/odd, uint8": partial(pixels, "even/odd", "uint8"),
        "ten classes, uint8": partial(pixels, "ten classes", "uint8"),
        "sparse": partial(sparse_rows, 400_000, 2**18),
    }.items():
        data = make_data()
        for name, (ours, theirs) in pairs.items():
            entries = [fitting("mistakebound", ours, *data), fitting("scikit-learn", theirs, *data)]
            race(f"Shuffled {name}: {title}", entries, rounds)


def phishing():
    X, y = load_libsvm(study_files("phishing").train)
    return X, (y > 0).astype(int)


def one_row(rounds, n_rows=2000):
    X, y = phishing()
    X = np.sign(X.toarray())  # With whole numbers, no library's rounding can break a tie its own way.
    rows = [(X[i : i + 1], y[i : i + 1]) for i in range(n_rows)]
    dicts = [{j: x for j, x in enumerate(row.tolist()) if x} for row in X]

    def partial_fits(estimator):
        model = estimator().partial_fit(*rows[0], classes=[0, 1])
        for row, label in rows[1:]:
            model.partial_fit(row, label)
        return model

    def learn_ones():
        model = river.linear_model.Perceptron()
        for row, label in zip(dicts, y[:n_rows].tolist(), strict=False):
            model.learn_one(row, label)
        return model

    def score(model):
        return model.score(X[n_rows:], y[n_rows:])

    def rivers_score(model):
        return np.mean([model.predict_one(row) for row in dicts[n_rows:]] == y[n_rows:])

    entries = [
        Entry("mistakebound", partial(partial_fits, Perceptron), score),
        Entry("scikit-learn", partial(partial_fits, linear_model.Perceptron), score),
        Entry("River, from dicts made beforehand", learn_ones, rivers_score),
    ]
    race("One phishing row at a time", entries, rounds, per=n_rows)


def _fit_and_score(rate, X, y, X_held_out, y_held_out):
    return THEIR_PERCEPTRON(eta0=rate, n_jobs=None).fit(X, y).score(X_held_out, y_held_out)


def grid(rounds):
    """Times the cross-validation within `compare`, which has no public call of its own."""
    X, y = phishing()
    fold_of, task = np.arange(len(y)) * 5 // len(y), Classification.of(y)
    learners = grids(named_recipes(ClassTarget.compared, task.recipes), {}, {"init_scale": 0.01})

    def ours():
        folds = Folds(task, LabelledRows(X, task.encode(y)), [Split.of(fold_of == k) for k in range(5)])
        results = cross_validate(learners, folds, [accuracy], epochs=EPOCHS, pool=Pool(2))
        return max(result.mean(axis=2).max() for result in results)

    def theirs(backend):
        folds = [(X[fold_of != k], y[fold_of != k], X[fold_of == k], y[fold_of == k]) for k in range(5)]
        fits = (delayed(_fit_and_score)(rate, *fold) for rate in [1, 0.1, 0.01] * 7 for fold in folds)
        return np.reshape(Parallel(n_jobs=2, backend=backend)(fits), (-1, 5)).mean(axis=1).max()

    entries = [
        Entry("mistakebound", ours, float),
        Entry("scikit-learn, threads", partial(theirs, "threading"), float),
        Entry("scikit-learn, processes already started", partial(theirs, "loky"), float),
    ]
    race(
        "105 fits on phishing (best CV accuracy)",
        entries,
        rounds,
    )


def growth(rounds):
    """Cost against work. The sizes start beyond the processor's cache, and labels are mostly mistaken."""
    factors = {
        "10× rows": (10, 1, 1),
        "10× features": (1, 10, 1),
        "100 classes": (1, 1, 10),
        "1,000 classes": (1, 1, 100),
    }
    for title, make_rows, base in [
        ("Dense, 256 features", dense_rows, (50_000, 256, 10)),
        ("Sparse, 2¹⁴ features", sparse_rows, (50_000, 2**14, 10)),
    ]:
        first = _three_epochs(make_rows(*base), rounds)
        grown = {
            name: _three_epochs(make_rows(*np.multiply(base, each)), rounds) for name, each in factors.items()
        }
        print_row(
            {"Rows": title, "Time": duration(first)}
            | {name: times(each / first) for name, each in grown.items()}
        )


def _three_epochs(data, rounds):
    return np.median(
        timeit.repeat(partial(Perceptron(max_iter=3).fit, *data[:2]), number=1, repeat=rounds + 1)[1:]
    )
