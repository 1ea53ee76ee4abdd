"""Iterative parameter mixing (McDonald, Hall and Mann, 2010).

Each shard learns one epoch from the common weights. The next common weights are the mean of the shards', each
counted by its examples. The average that predicts is still over every example: it takes the weights of that
example's shard just after it. A shard's decay clock starts at the totals of all shards' earlier epochs.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from mistakebound.errors import InputError
from mistakebound.learners.learner import Learner
from mistakebound.learners.linear import LinearState
from mistakebound.learners.recipes import RECIPES
from mistakebound.learners.state import Arrays, Counts

MIXABLE = [name for name, recipe in RECIPES.items() if recipe.kind in ("Perceptron", "PassiveAggressive")]


@dataclass(frozen=True)
class Share:
    """One epoch of some shards. Over its n examples, the weights sum to `n·weights − lag`."""

    weights: np.ndarray
    lag: np.ndarray | None
    counts: Counts


def check_mixable(name: str | None) -> None:
    if name in RECIPES and name not in MIXABLE:
        raise InputError(f"The learner {name!r} cannot train on a cluster. Choose from {', '.join(MIXABLE)}.")


def common_start(learner: Learner) -> Learner:
    """A copy of `learner` for shards to go on from. It leaves out the average, which they do not need."""
    arrays = {"weights": _whole(learner)["weights"], "averaged": np.array([0])}
    return replace(learner, state=type(learner.state).from_arrays(arrays))


def share_of(learner: Learner) -> Share:
    """What a copy of the common start has learnt since."""
    arrays = _whole(learner)
    return Share(arrays["weights"], arrays.get("lag"), learner.this_epoch)


def mixed(first: Share, second: Share) -> Share:
    if not (first.counts.examples and second.counts.examples):
        return first if first.counts.examples else second
    counts = first.counts.plus(second.counts)
    weights = first.weights + (second.weights - first.weights) * (second.counts.examples / counts.examples)
    return Share(weights, None if first.lag is None else first.lag + second.lag, counts)


def take_in(learner: Learner, share: Share) -> None:
    """Move `learner` on by the mixed shares of all shards, as if it had learnt their examples itself."""
    before = _whole(learner)
    after = before | {"weights": share.weights, "averaged": before["averaged"] + share.counts.examples}
    if share.lag is not None:
        # The whole change comes after all the examples of earlier epochs, which the shards did not count.
        change = np.subtract(share.weights, before["weights"], dtype=np.float64)
        after["lag"] = before.get("lag", 0) + before["averaged"] * change + share.lag
    learner.state = type(learner.state).from_arrays(after)
    learner.total, learner.this_epoch = learner.total.plus(share.counts), share.counts


def _whole(learner: Learner) -> Arrays:
    return cast(LinearState, learner.state).whole_arrays()
