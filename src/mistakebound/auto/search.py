"""Which options to try, and in what order: a few starts, then changes to the best while any helps."""

import logging
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from mistakebound.auto import columns
from mistakebound.auto.trials import LEAST_GAIN, Candidate, Outcome, Trials
from mistakebound.data.table import Table
from mistakebound.errors import listed
from mistakebound.features.tiles import MATRIX_COLUMNS
from mistakebound.learners.mixing import MIXABLE
from mistakebound.learners.parameters import as_dict
from mistakebound.learners.recipes import RECIPES, parameters_of
from mistakebound.options import as_flags
from mistakebound.training.options import Settings
from mistakebound.training.settings import parameters_for

log = logging.getLogger(__name__)
TILES, SHALLOW, DEEP = 320, 3, 16
_OF_TILES = {"tiles", "tile_columns"}
# The learners that are tried unasked, each with the parameter that matters and its values in order.
LADDERS: dict[str, tuple[str, Sequence[float]]] = {
    "arow": ("r", (0.01, 0.05, 0.3, 3, 15, 100, 1000)),
    "pa": ("C", (100, 10, 1, 0.1, 0.02, 0.003, 0.0003)),
}
FIRST_RUNGS = slice(2, 4)
# Weighted text has length 1 whatever its words. Tuning these gains less than the noise of a trial.
TEXT_VALUE, TEXT_EPOCHS = 1, 6
CLEAR_LEAD = 0.01


class Search:
    """It changes nothing that is `fixed`, which holds the user's options."""

    def __init__(self, trials: Trials, fixed: Candidate, *, on_cluster: bool) -> None:
        self._trials, self._fixed, self._tried = trials, fixed, list[Candidate]()
        self._may_read_otherwise = isinstance(trials.sample.rows, Table) and trials.source.repeatable
        self._params = fixed.settings.get("params", {})
        asked = [fixed.settings["learner"]] if "learner" in fixed.settings else [Settings.learner, *LADDERS]
        able = [name for name in asked if self._params.keys() <= as_dict(parameters_of(name)).keys()]
        able = [name for name in able if name in MIXABLE or not on_cluster] or asked[:1]
        parameters_for(Settings(**fixed.but(learner=able[0]).settings))  # Refuses what none can take.
        self._usual, self._learners = able[0], [name for name in able if name in LADDERS] or able

    def run(self) -> tuple[Outcome, Outcome]:
        """The best outcome, and that of plain `train`."""
        plain = self._fixed.but(
            learner=self._usual, epochs=self._fixed.settings.get("epochs", Settings.epochs)
        )
        plain, mended = replace(plain, kinds=dict.fromkeys(self.dates, "category")), self._without_ids()
        starts = [
            each for start in self._features(mended) for each in self._tunings(start, self._learners[0])
        ]
        of_plain, *outcomes = self._try([plain, *starts], None)
        best, lost = max(outcomes, key=_merit), set[str]()
        while changes := {
            name: candidate
            for name, candidate in self._changes(best.candidate, best.score > of_plain.score + CLEAR_LEAD)
            if name not in lost and candidate not in self._tried
        }:
            outcomes = self._try(list(changes.values()), best)
            lost |= {
                name
                for name, each in zip(changes, outcomes, strict=True)
                if each.merit < best.merit + LEAST_GAIN
            }
            best = max(best, *outcomes, key=_merit)
        # An ID or a date among its categories may have flattered the plain run.
        return best if mended.drop or self.dates else max(best, of_plain, key=_merit), of_plain

    def _try(self, candidates: Sequence[Candidate], best: Outcome | None) -> list[Outcome]:
        stage = f"Trials {len(self._tried) + 1}-{len(self._tried) + len(candidates)}"
        outcomes = self._trials.run(stage, candidates, best)
        self._tried += candidates
        for outcome in outcomes:
            settings = outcome.candidate.settings | {"epochs": outcome.epochs}
            own = {name: value for name, value in settings.items() if self._fixed.settings.get(name) != value}
            note = ", codes as categories" * bool(outcome.candidate.kinds.keys() - self.dates)
            log.info("  %.4f  %s%s", outcome.score, shlex.join(as_flags(own)), note)
        return outcomes

    @cached_property
    def dates(self) -> list[str]:
        """The columns that the reader took for dates, unasked."""
        return self._unnamed(
            name for name, kind in self._trials.source.schema.kinds.items() if kind == "date"
        )

    def _without_ids(self) -> Candidate:
        rows = self._trials.sample.rows
        ids = self._unnamed(columns.ids(rows)) if self._may_read_otherwise else []
        if not 0 < len(ids) < rows.shape[1]:
            return self._fixed
        log.info("Leaving out %s, which only name%s the rows.", listed(ids), "s" * (len(ids) == 1))
        return replace(self._fixed, drop=tuple(ids))

    def _unnamed(self, names: Iterable[str]) -> list[str]:
        """Those whose kind the user left open."""
        named = {str(name).strip().casefold() for name in self._trials.options.kinds}
        return [name for name in names if name.casefold() not in named]

    def _features(self, start: Candidate) -> list[Candidate]:
        rows, fixed = self._trials.sample.rows, self._fixed.settings
        if isinstance(rows, Table):
            kinds = {kind for name, kind in rows.kinds.items() if name not in start.drop}
        else:
            kinds = {"number"} if rows.shape[1] <= MATRIX_COLUMNS else set()
        if "text" in kinds:
            start = start.but(**{"weighted_words": True, "char_ngrams": True} | fixed)
        takes_tiles = kinds - {"text"} and RECIPES[self._learners[0]].kind != "KernelPerceptron"
        if not fixed.get("tiles", takes_tiles):
            return [start]
        depths = (
            [fixed["tile_columns"]] if "tile_columns" in fixed else [SHALLOW, DEEP][: 1 + (rows.shape[1] > 1)]
        )
        return [start.but(tiles=fixed.get("tiles", TILES), tile_columns=depth) for depth in depths]

    def _tunings(self, start: Candidate, learner: str) -> list[Candidate]:
        grid: Mapping[str, Sequence[Any]] = RECIPES[learner].grid
        if learner in LADDERS:
            parameter, ladder = LADDERS[learner]
            grid = {parameter: [TEXT_VALUE] if _is_text(start) else ladder[FIRST_RUNGS], "average": [True]}
            if _is_text(start):
                start = start.but(epochs=start.settings.get("epochs", TEXT_EPOCHS))
        grid = {**grid, **{name: [value] for name, value in self._params.items()}}
        return [
            start.but(learner=learner, params=dict(zip(grid, each, strict=True)))
            for each in product(*grid.values())
        ]

    def _changes(self, best: Candidate, leads_plain: bool) -> Iterator[tuple[str, Candidate]]:
        """Each with a name, so that a kind of change that has lost once is not tried again."""
        settings, fixed = best.settings, self._fixed.settings
        learner, params = settings["learner"], settings["params"]
        if learner in LADDERS and LADDERS[learner][0] not in self._params and not _is_text(best):
            parameter, ladder = LADDERS[learner]
            rung = ladder.index(params[parameter])
            for name, other in (("bolder", rung - 1), ("more cautious", rung + 1)):
                if 0 <= other < len(ladder):
                    yield name, best.but(params=params | {parameter: ladder[other]})
        if codes := dict.fromkeys((name for name in self._codes if name not in best.drop), "category"):
            yield "codes", replace(best, kinds=codes)
            # Many codes together single out a row.
            if settings.get("tile_columns") == DEEP and "tile_columns" not in fixed:
                yield "codes, shallow", replace(best.but(tile_columns=SHALLOW), kinds=codes)
        if "tiles" in settings and not leads_plain and not fixed.keys() & _OF_TILES:
            without = {name: value for name, value in settings.items() if name not in _OF_TILES}
            yield "no tiles", replace(best, settings=without)
        if not (settings.get("tiles") or _is_text(best)):  # With those, AROW is seldom beaten.
            for rival in (name for name in self._learners if name != learner):
                yield from ((f"{rival} {k}", each) for k, each in enumerate(self._tunings(best, rival)))
        if self._trials.metric in ("balanced-accuracy", "f1") and "class_weight" not in fixed:
            yield "balanced", best.but(class_weight="balanced")
            names = self._trials.classes.names
            if len(names) == 2 and "," not in "".join(map(str, names)):  # The flag parts them by commas.
                yield "half balanced", best.but(class_weight=self._half_balanced())

    @cached_property
    def _codes(self) -> list[str]:
        sample = self._trials.sample
        return self._unnamed(columns.codes(sample.rows, sample.y)) if self._may_read_otherwise else []

    def _half_balanced(self) -> dict[str, float]:
        counts = np.bincount(self._trials.sample.y, minlength=len(self._trials.classes)).clip(1)
        weights = (counts.mean() / counts) ** 0.5
        return {
            str(name): float(f"{weight:.2g}")
            for name, weight in zip(self._trials.classes.names, weights, strict=True)
        }


def _is_text(candidate: Candidate) -> bool:
    return bool(candidate.settings.get("char_ngrams") and not candidate.settings.get("tiles"))


def _merit(outcome: Outcome) -> float:
    return outcome.merit
