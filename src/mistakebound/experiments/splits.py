"""Stratified choices of rows, as sorted indices, so that the chosen rows stay in file order.

scikit-learn's splitters refuse a class with one row or fewer rows than folds, and cannot nest samples.
"""

import numpy as np


def hold_out(y: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The rows that stay and the `count` that go. A class's last row is the last to go."""
    order = _stratified_order(y, rng)
    return np.sort(order[:-count]), np.sort(order[-count:])


def nested_samples(y: np.ndarray, sizes: tuple[int, ...], rng: np.random.Generator) -> list[np.ndarray]:
    order = _stratified_order(y, rng)
    return [np.sort(order[:size]) for size in sizes]


def fold_numbers(y: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. The rows are dealt like cards, one class after another."""
    numbers = np.empty(len(y), dtype=np.intp)
    numbers[_shuffled_by_class(y, rng)] = np.arange(len(y)) % folds
    return numbers


def _shuffled_by_class(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shuffled = rng.permutation(len(y))
    return shuffled[np.argsort(y[shuffled], kind="stable")]


def _stratified_order(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order that starts with a row of each class, and then keeps to the classes' shares."""
    position_in_class = np.concatenate([np.arange(count) / count for count in np.bincount(y) if count])
    return _shuffled_by_class(y, rng)[np.argsort(position_in_class, kind="stable")]
