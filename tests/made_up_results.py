"""Results with invented numbers, so that reports can be tested on any shape without training."""

import numpy as np

from mistakebound.experiments import results as r

PERCEPTRON = {"eta0": 1.0, "decay": None, "margin": 0.0, "average": False}
PA = {"margin": 1.0, "C": np.inf, "variant": "pa1", "update_on": "margin", "average": False}
RECIPES = {
    "perceptron": ("Perceptron", PERCEPTRON),
    "pa-on-mistakes": ("PassiveAggressive", PA | {"update_on": "mistake"}),
    "averaged": ("Perceptron", PERCEPTRON | {"average": True}),
}
SCORES = {"perceptron": 0.8, "pa-on-mistakes": 0.85, "averaged": 0.9}


def rising(to, epochs):
    return tuple(to - 0.2 / epoch + 0.2 / epochs for epoch in range(1, epochs + 1))


def outcome(score, classes, image_shape):
    rng, k = np.random.default_rng(0), len(classes)
    confusion = rng.poisson(0.5, (k, k)) + 40 * np.eye(k, dtype=int)
    interval = (score - 0.02, score + 0.02)
    return {
        "test_accuracy": score,
        "test_accuracy_interval": interval,
        "test_score": score,
        "test_score_interval": interval,
        "confusion": tuple(map(tuple, confusion.tolist())),
        "weights": image_shape and rng.normal(size=(k if k > 2 else 1, np.prod(image_shape))),
    }


def frame(scores, classes, name, image_shape, splits, chosen_on):
    split = r.Split(source=name, examples=50 * len(classes), class_counts=(50,) * len(classes))
    best, *others = sorted(scores, key=lambda learner: -scores[learner])
    test = others and r.PairedTest(
        method="exact McNemar test",
        difference=scores[best] - scores[others[0]],
        p_value=0.01,
        significant=True,
    )
    return {
        "data": r.DataSummary(
            name=name,
            classes=tuple(classes),
            features=64,
            storage="dense float64",
            splits=dict.fromkeys(splits, split),
            image_shape=image_shape,
            credit="Invented for the tests",
        ),
        "baseline": r.Baseline(
            label=classes[0], test_accuracy=0.5, test_score=0.5, dev_accuracy=0.55, dev_score=0.55
        ),
        "finding": r.Finding(
            best=best, chosen_on=chosen_on, runner_up=others[0] if others else None, paired_test=test or None
        ),
        "command": "mistakebound compare rows.csv --seed 7",
        "versions": {"mistakebound": "0.1.0", "numba": "0.61", "numpy": "2.0"},
    }


def settings(epochs, seeds):
    start = {"shuffle": True, "fit_intercept": True, "init_scale": 0.01}
    return {"epochs": epochs, "seeds": seeds, "class_weight": None, "scale": "none", **start}


def described(name):
    estimator, params = RECIPES[name]
    return {"title": name.capitalize(), "estimator": estimator, "params": params}


def comparison(name, score, epochs, seeds, tested):
    def shared(score):
        curve = rising(score, epochs)
        figures = dict.fromkeys(["cv_accuracy", "cv_score", "dev_accuracy", "dev_score"], score)
        counts = {"best_epoch": epochs, "updates": 1234, "updates_to_best_epoch": 1234}
        return {
            "best_params": {"margin": 1.0},
            "dev_curve": curve,
            "dev_score_curve": curve,
            **figures,
            **counts,
        }

    grid = [
        r.GridPoint(
            params={"margin": margin},
            cv_accuracy=mean,
            cv_score=mean,
            cv_score_std=0.01,
            fold_scores=(mean - 0.01, mean + 0.01),
        )
        for margin, mean in [(1.0, score), (0.1, score - 0.03)]
    ]
    runs = [
        r.CompareRun(seed=seed, test_accuracy=own, test_score=own, **shared(own))
        for seed, own in by_seed(score, seeds)
    ]
    return r.LearnerComparison(
        grid=tuple(grid), runs=tuple(runs), **described(name), **shared(score), **tested
    )


def learning(name, score, epochs, seeds, tested):
    def shared(score):
        return {
            "mistakes": tuple(1000 * (1 - accuracy) for accuracy in rising(score, epochs)),
            "train_accuracy": rising(score + 0.03, epochs),
            "test_accuracy": rising(score, epochs),
            "train_score": rising(score + 0.03, epochs),
            "test_score": rising(score, epochs),
            "by_size": r.BySize(
                sizes=(100, 200, 300, 400), test_accuracy=rising(score, 4), test_score=rising(score, 4)
            ),
        }

    runs = tuple(r.CurvesRun(seed=seed, **shared(own)) for seed, own in by_seed(score, seeds))
    return r.LearnerCurves(final=r.Outcome(**tested), runs=runs, **described(name), **shared(score))


def by_seed(score, seeds):
    return [(seed, score + 0.01 * (seed - np.mean(seeds))) for seed in seeds]


def compare_result(
    scores=SCORES,
    *,
    classes=("no", "yes"),
    name="rows.csv",
    epochs=6,
    seeds=(7,),
    image_shape=None,
    metric="accuracy",
):
    return r.CompareResult(
        settings=r.CompareSettings(
            cv_epochs=3,
            folds=2,
            folds_source=name,
            metric=metric,
            f1_class=classes[1] if metric == "f1" and len(classes) == 2 else None,
            **settings(epochs, seeds),
        ),
        learners={
            learner: comparison(learner, score, epochs, seeds, outcome(score, classes, image_shape))
            for learner, score in scores.items()
        },
        **frame(scores, classes, name, image_shape, ["train", "dev", "test"], "dev"),
    )


def curves_result(
    scores=SCORES, *, classes=("no", "yes"), name="rows.csv", epochs=6, seeds=(7,), image_shape=None
):
    return r.CurvesResult(
        settings=r.CurvesSettings(mistake_epochs=epochs, **settings(epochs, seeds)),
        learners={
            learner: learning(learner, score, epochs, seeds, outcome(score, classes, image_shape))
            for learner, score in scores.items()
        },
        **frame(scores, classes, name, image_shape, ["train", "test"], "test"),
    )
