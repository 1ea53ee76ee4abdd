"""Mistake-bound theory as tools: separability, bounds, experts, squares and reductions."""

from mistakebound.theory.bounds import MistakeBound, mistake_bound
from mistakebound.theory.certificates import Witness
from mistakebound.theory.experts import Halving, WeightedMajority
from mistakebound.theory.reductions import oversample, rejection_sample, replicate
from mistakebound.theory.separability import Separation, separate
from mistakebound.theory.squares import SquareLearner
from mistakebound.theory.threshold import separate_formula

__all__ = [
    "Halving",
    "MistakeBound",
    "Separation",
    "SquareLearner",
    "WeightedMajority",
    "Witness",
    "mistake_bound",
    "oversample",
    "rejection_sample",
    "replicate",
    "separate",
    "separate_formula",
]
