"""What a report says follows from the numbers, whichever way they fall."""

from dataclasses import replace

import numpy as np
import pytest
from made_up_results import compare_result, curves_result

from mistakebound.experiments.results import BySize, GridPoint, PairedTest
from mistakebound.report import observations as say
from mistakebound.report.classes import confusion_observations, weights_observations
from mistakebound.report.document import Figure, plain
from mistakebound.report.experiment import describe
from mistakebound.report.finding import finding
from mistakebound.report.measures import ACCURACY


def words(sentences):
    return " ".join(map(plain, sentences))


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ({"a": 0.9, "b": 0.8, "c": 0.1}, "a leads with 90.00%, which is 10.00 points above b."),
        ({"a": 0.7, "b": 0.8, "c": 0.75}, "b leads with 80.00%, which is 5.00 points above c."),
        ({"a": 0.3, "b": 0.1 + 0.2}, "a and b tie at 30.00%."),
        ({"a": 0.5, "b": 0.50001}, "which is under 0.01 points above a."),
        ({"a": 0.5}, "a has 50.00%."),
    ],
)
def test_lead(scores, expected):
    assert words(say.lead(scores, "accuracy", ACCURACY)).endswith(expected)


@pytest.mark.parametrize(
    ("other", "baseline", "expected"),
    [
        ((0.6, 0.7), 0.5, "a is clear of that of b. Every interval lies above the baseline."),
        ((0.6, 0.85), 0.65, "every other learner. The baseline is within or above the interval for b."),
        ((0.95, 1.0), 0.9, "a is clear of that of b. The baseline is within or above the interval for a."),
    ],
)
def test_overlaps(other, baseline, expected):
    assert words(say.overlaps("a", {"a": (0.8, 0.9), "b": other}, baseline)).endswith(expected)


def test_mistakes_may_fall_rise_or_end():
    said = words(say.mistakes({"a": [(10, 0, 0)], "b": [(10, 20, 15)]}))
    assert "10 for a and 45 for b" in said
    assert "−100.0% for a and +50.0% for b" in said
    assert "without a mistake is number 2 for a." in said
    assert (
        words(say.mistakes({"a": [(4,)]}))
        == "Mistakes over 1 epoch add up to 4 for a. No epoch is free of mistakes."
    )
    assert "number 2 for a" in words(say.mistakes({"a": [(4, 0), (4, 2)]}))


def test_the_gap_has_a_sign():
    said = words(say.train_test_gap({"a": (0, 0.9), "b": (0, 0.7)}, {"a": (1, 0.8), "b": (1, 0.75)}))
    assert said.endswith("−5.00 points for b and 10.00 points for a.")


def test_swing_is_of_each_seed_and_leaves_out_early_learning():
    cancelling = [(0.1, 0.8, 0.9, 0.8), (0.1, 0.9, 0.8, 0.9)]
    said = words(say.swing({"a": cancelling, "b": [(0.1, 0.7, 0.7, 0.7)]}, "accuracy", ACCURACY))
    assert said.endswith("0.00 points for b and 10.00 points for a.")
    assert not words(say.swing({"a": [(0.5,)]}, "accuracy", ACCURACY))


def test_averaging_may_hurt():
    assert "2 of the 2 epochs, and end 10.00 points above" in words(say.averaging((0.5, 0.6), (0.6, 0.7)))
    assert "0 of the 2 epochs, and end 10.00 points below" in words(say.averaging((0.6, 0.7), (0.6, 0.6)))


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        (
            (0.5, 0.6, 0.7),
            "from 50.00% with 10 rows to 70.00% with all. The last 10 rows still improve it by 10.00 points.",
        ),
        ((0.5, 0.7, 0.702), "Beyond 20 rows, more rows gain at most half a point."),
        ((0.7, 0.6, 0.5), "to 50.00% with all. Beyond 10 rows, more rows gain at most half a point."),
    ],
)
def test_where_more_data_stops_helping(scores, expected):
    assert words(
        say.more_data("a", BySize(sizes=(10, 20, 30), test_accuracy=scores, test_score=scores))
    ).endswith(expected)


def test_stopping_early():
    assert words(say.stopping({"a": [(0.9, 0.8)]}, ACCURACY)).endswith("10.00 points for a.")
    assert words(say.stopping({"a": [(0.8, 0.9)]}, ACCURACY)).startswith("No learner's last epoch")


def test_sensitivity_to_parameters():
    def grid(*scores):
        return [
            GridPoint(params={"r": r}, cv_accuracy=score, cv_score=score, cv_score_std=0.02, fold_scores=())
            for r, score in enumerate(scores)
        ]

    said = words(say.sensitivity({"a": grid(0.9, 0.89), "b": grid(0.7, 0.8)}, ACCURACY))
    assert "most to b: r=1 scores 10.00 points above r=0. For a, the whole grid" in said
    assert "the same" in words(say.sensitivity({"a": grid(0.9, 0.9)}, ACCURACY))
    assert not words(say.sensitivity({"a": grid(0.9)}, ACCURACY))


def test_of_many_learners_only_the_extremes_are_named():
    said = words(say.seed_spread({name: [0.5, 0.5 + k / 100] for k, name in enumerate("wxyz")}, ACCURACY))
    assert said.endswith("0.00 points for w (lowest) and 3.00 points for z (highest).")


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([[5, 0], [0, 5]], "Every test row is predicted correctly."),
        (
            [[4, 1], [3, 2]],
            "from 40.0% for “b” to 80.0% for “a”. The commonest error is “b” taken for “a”: 3 of 4",
        ),
        ([[4, 1], [1, 4]], "a recall of 80.0%. One of the commonest errors"),
        ([[0, 5], [0, 5]], "No row is predicted to be “a”."),
    ],
)
def test_confusion(counts, expected):
    assert expected in words(confusion_observations(np.array(counts), "ab"))


def test_weights():
    rows = np.array([[1.0, 0], [0, 1], [0, 2]])
    said = words(weights_observations({"p": rows, "q": -rows}, "abc"))
    assert "alike for “b” and “c” (cosine 1.00), and least for “a” and “b”" in said
    assert "p and q have a cosine of −1.00" in said
    said = words(weights_observations({"p": np.array([[1.0, 2, 0, -1]])}, "ab"))
    assert "50% of the pixels speak for “b” and 25% for “a”" in said


@pytest.mark.parametrize(
    ("difference", "p_value", "expected"),
    [
        (
            0.02,
            0.0001,
            "above pa-on-mistakes, the runner-up on the dev rows. That difference is beyond",
        ),
        (0.02, 0.3, "That difference is within noise at the 5% level (t, p = 0.300)"),
        (
            -0.02,
            0.01,
            "below pa-on-mistakes, the runner-up on the dev rows. That difference is beyond",
        ),
        (0.0, 1.0, "level with pa-on-mistakes, the runner-up on the dev rows (t, p = 1.000)."),
    ],
)
def test_the_finding_reports_the_paired_test(difference, p_value, expected):
    result = compare_result()
    test = PairedTest(method="t", difference=difference, p_value=p_value, significant=p_value < 0.05)
    assert expected in words(finding(replace(result, finding=replace(result.finding, paired_test=test))))


def test_the_finding_admits_ties_and_defeat():
    said = words(finding(compare_result({"perceptron": 0.4, "averaged": 0.4})))
    assert "tied for first place on the dev rows, with averaged" in said
    assert "10.00 points below the baseline" in said
    alone = words(finding(curves_result({"perceptron": 0.7})))
    assert "the only learner" in alone
    assert "runner-up" not in alone


@pytest.mark.parametrize("make", [compare_result, curves_result])
def test_every_figure_has_observations_that_change_with_the_results(make):
    def observed(result):
        return [words(block.observations) for block in describe(result).blocks if isinstance(block, Figure)]

    before = observed(make(image_shape=(8, 8)))
    scores = {"perceptron": 0.7, "pa-on-mistakes": 0.69, "averaged": 0.4}
    after = observed(make(scores, classes="abc", image_shape=(8, 8)))
    assert len(before) >= 4
    for old, new in zip(before, after, strict=True):
        assert "" != old != new != ""


def test_what_two_learners_share_is_not_said_of_a_third():
    said = words(say.mistakes({"a": [(3, 0)], "b": [(4, 0)], "c": [(5, 5)]}))
    assert said.endswith("without a mistake is number 2 for a and b.")


def test_weights_are_set_against_their_average_only_if_it_is_theirs():
    def captions(**changes):
        result = curves_result()
        plain_one = result.learners["perceptron"]
        result.learners["perceptron"] = replace(plain_one, params=plain_one.params | changes)
        return words(block.caption for block in describe(result).blocks if isinstance(block, Figure))

    assert "against their average" in captions()
    assert "against their average" not in captions(margin=5)
    assert "against their average" not in captions(average=True)


def test_an_f1_of_0_is_not_passed_off_as_the_best_that_a_constant_can_do():
    result = compare_result(metric="f1", classes="ab")
    test = replace(result.data.splits["test"], examples=100, class_counts=(75, 25))
    data = replace(result.data, splits=result.data.splits | {"test": test})
    result = replace(result, data=data, baseline=replace(result.baseline, label="a", test_score=0.0))
    assert "Always answering “b” would score 0.4000." in words(finding(result))
