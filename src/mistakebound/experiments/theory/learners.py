"""The estimators, run on made-up data that meets each statement's conditions."""

from typing import Any

import numpy as np

from mistakebound import theory
from mistakebound.estimators.learners import PassiveAggressive, Perceptron, VotedPerceptron, Winnow
from mistakebound.experiments.theory import results
from mistakebound.theory.disjunctions import perceptron_bound, winnow_bound, winnow_rate

Random = np.random.Generator


def perceptron_bounds(random: Random) -> list[results.BoundRun]:
    def run(data: str, X: np.ndarray, y: np.ndarray, **options: Any) -> results.BoundRun:
        found = theory.mistake_bound(X, y, **options)
        return results.BoundRun(
            data, found.radius, found.margin, found.hinge_loss, found.bound, found.mistakes, found.epochs
        )

    def gapped(gap: float) -> tuple[np.ndarray, np.ndarray]:
        X = random.normal(size=(5000, 10))
        X /= np.linalg.norm(X, axis=1, keepdims=True)
        X = X[abs(X[:, 0]) >= gap][:1000]
        return X, np.sign(X[:, 0])

    runs = [run(f"|x₁| ≥ {gap}", *gapped(gap)) for gap in (0.3, 0.1, 0.02)]
    X, y = gapped(0.1)
    y[random.choice(len(y), len(y) // 20, replace=False)] *= -1
    runs.append(run("|x₁| ≥ 0.1, 5% flipped", X, y))
    return [*runs, run("50 unit vectors", np.eye(50), np.resize([1, -1], 50), fit_intercept=False)]


def boundaries(extent: float = 3.0, side: int = 201) -> results.Boundaries:
    """The points are fixed, few and not separable, so that some very different vectors share the vote."""
    X = np.array([[2, 1], [-1, -2], [-1, 2], [1, -2], [0.5, 2], [-2, 0.5], [2, -1], [1, 1], [-1, -0.5]])
    y = np.array([1, -1, 1, -1, 1, -1, 1, -1, 1])
    ticks = np.linspace(-extent, extent, side)
    grid = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
    models = VotedPerceptron(max_iter=2, shuffle=False), Perceptron(max_iter=2, shuffle=False, average=True)
    voted, averaged = (model.fit(X, y).predict(grid) for model in models)

    def regions(labels: np.ndarray) -> results.Regions:
        lines = np.where(labels > 0, "+", "-").reshape(side, side)
        return results.Regions(["".join(line) for line in lines], theory.separate(grid, labels).separable)

    differ = float(np.mean(voted != averaged))
    updates = int(models[0].n_updates_)
    return results.Boundaries(
        X.tolist(), y.tolist(), extent, updates, regions(voted), regions(averaged), differ
    )


def passive_aggressive_steps(random: Random) -> list[results.Step]:
    """One step from random weights, on a row labelled as the class that they like least."""

    def step(classes: int, margin: float) -> results.Step:
        x = random.normal(size=(1, 5))
        model = PassiveAggressive(margin=margin, C=np.inf, init_scale=1.0, random_state=_seed(random))
        model.partial_fit(random.normal(size=(classes, 5)), np.arange(classes))
        before, start = _class_scores(model, x), model.intercept_.copy()
        true, rival = before.argmin(), before.argmax()
        after = _class_scores(model.partial_fit(x, [true]), x)
        tau = float(abs(model.intercept_ - start).max())  # The intercept's feature is 1, so it moves by τ.
        q = float((x**2).sum() + 1) * (1 if classes == 2 else 2)
        gaps = [float(scores[true] - scores[rival]) for scores in (before, after)]
        return results.Step(classes, margin, q, gaps[0], tau, gaps[1])

    return [step(2, 0.5), step(2, 1.0), step(2, 10.0), step(3, 1.0), step(3, 10.0)]


def _class_scores(model: PassiveAggressive, x: np.ndarray) -> np.ndarray:
    scores = model.decision_function(x)[0]
    return scores if scores.ndim else np.array([0, scores])


def _seed(random: Random) -> int:
    return int(random.integers(2**32))


def _overlapping(random: Random, rows: int, positive_share: float) -> tuple[np.ndarray, np.ndarray]:
    y = random.permutation(np.where(np.arange(rows) < positive_share * rows, 1, -1))
    return random.normal(size=(rows, 4)) + 0.4 * y[:, None], y


def _weighting_run(
    test: tuple[np.ndarray, ...], X: np.ndarray, y: np.ndarray, h: np.ndarray | None = None, **options: Any
) -> results.WeightingRun:
    X_test, y_test, h_test = test
    right = Perceptron(average=True, **options).fit(X, y, sample_weight=h).predict(X_test) == y_test
    positive, negative = (float(right[y_test == label].mean()) for label in (1, -1))
    return results.WeightingRun(len(y), positive, negative, float(np.average(~right, weights=h_test)))


def importance(random: Random) -> dict[str, results.WeightingRun]:
    def weighted(rows: int) -> tuple[np.ndarray, ...]:
        X, y = _overlapping(random, rows, 0.5)
        return X, y, np.where(y > 0, random.integers(1, 10, rows), 1)

    (X, y, h), test = weighted(4000), weighted(20_000)
    return {
        "ignored": _weighting_run(test, X, y),
        "sample_weight": _weighting_run(test, X, y, h),
        "replicate": _weighting_run(test, *theory.replicate(X, y, h)),
        "rejection_sample": _weighting_run(test, *theory.rejection_sample(X, y, h, random_state=random)),
    }


def imbalance(random: Random) -> dict[str, results.WeightingRun]:
    (X, y), (X_test, y_test) = _overlapping(random, 4000, 0.1), _overlapping(random, 20_000, 0.1)
    test = X_test, y_test, np.where(y_test > 0, 9, 1)
    return {
        "ignored": _weighting_run(test, X, y),
        "class_weight": _weighting_run(test, X, y, class_weight="balanced"),
        "oversample": _weighting_run(test, *theory.oversample(X, y, random_state=random)),
    }


def disjunctions(random: Random, relevant: int = 2, examples: int = 10_000) -> results.Disjunctions:
    """One pass over random bits, labelled by whether any of the first few is on."""
    eta0, runs = winnow_rate(relevant), []
    for features in (8, 32, 128, 512, 2048):
        X = random.integers(0, 2, (examples, features), dtype=np.uint8)
        y = X[:, :relevant].any(axis=1)
        models = Winnow(eta0=eta0, max_iter=1, shuffle=False), Perceptron(max_iter=1, shuffle=False)
        winnow, perceptron = (int(model.fit(X, y).history_["mistakes"][0]) for model in models)
        bounds = winnow_bound(features, relevant, eta0), perceptron_bound(features, relevant)
        runs.append(results.DisjunctionRun(features, winnow, bounds[0], perceptron, bounds[1]))
    return results.Disjunctions(relevant, examples, eta0, runs)
