"""Which options to try, and in what order: a few starts, then changes to the best while any helps."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, product
from typing import Any

import numpy as np

from mistakebound.auto import columns
from mistakebound.auto.trials import LEAST_GAIN, Candidate, Outcome, Trials
from mistakebound.data.table import Table
from mistakebound.features.tiles import MATRIX_COLUMNS
from mistakebound.learners.mixing import MIXABLE
from mistakebound.learners.parameters import as_dict
from mistakebound.learners.recipes import parameters_of
from mistakebound.tasks.options import Settings

TILES = 320
# A trial that is best after few epochs has no use for bolder steps, nor after many for more cautious ones.
FEW_EPOCHS, MANY_EPOCHS = 2, 5


class Search:
    """It changes nothing that is `fixed`, which holds the user's options."""

    def __init__(self, trials: Trials, fixed: Candidate, *, on_cluster: bool) -> None:
        self._trials, self._fixed, self._tried = trials, fixed, list[Candidate]()
        self.outcomes: list[Outcome] = []
        self._recipes, self._weight = trials.task.recipes, _usual_weight(trials.sample.weights)
        self._ladders = {
            name: (parameter, [with_smaller_steps(value, ladder, self._weight) for value in ladder])
            for name, (parameter, ladder) in trials.task.ladders.items()
        }
        self._may_read_otherwise = isinstance(trials.sample.rows, Table) and trials.source.repeatable
        self._params = fixed.settings.get("params", {})
        usual = trials.task.plain_settings.get("learner", Settings.learner)
        asked = [fixed.settings["learner"]] if "learner" in fixed.settings else [usual, *self._ladders]
        known = {name: as_dict(parameters_of(name, recipes=self._recipes)) for name in asked}
        able = [name for name in asked if self._params.keys() <= known[name].keys()]
        able = [name for name in able if name in MIXABLE or not on_cluster] or asked[:1]
        trials.task.parameters(Settings(**fixed.but(learner=able[0]).settings))  # Refuses what none can take.
        self._learners = [name for name in self._ladders if name in able] or able

    def run(self) -> Outcome:
        """The best outcome."""
        best, lost = max(self._try(self._starts(), None), key=_merit), set[str]()
        while changes := {
            name: candidate
            for name, candidate in self._changes(best)
            if name not in lost and candidate not in self._tried
        }:
            outcomes = self._try(list(changes.values()), best)
            lost |= {
                name
                for name, each in zip(changes, outcomes, strict=True)
                if each.merit < best.merit + LEAST_GAIN
            }
            best = max(best, *outcomes, key=_merit)
        return best

    def _try(self, candidates: Sequence[Candidate], best: Outcome | None) -> list[Outcome]:
        stage = f"Trials {len(self._tried) + 1}-{len(self._tried) + len(candidates)}"
        outcomes = self._trials.run(stage, candidates, best)
        self._tried += candidates
        self.outcomes += outcomes
        return outcomes

    def _unnamed(self, names: Iterable[str]) -> list[str]:
        """Those whose kind the user left open."""
        named = {str(name).strip().casefold() for name in self._trials.options.kinds}
        return [name for name in names if name.casefold() not in named]

    def _starts(self) -> list[Candidate]:
        """Deep tiles suit clean data, which takes bold steps. Shallow ones, or none, suit noisy data."""
        start, fixed, learner = self._fixed, self._fixed.settings, self._learners[0]
        rows = self._trials.sample.rows
        if isinstance(rows, Table) and "text" in rows.kinds.values():
            start = start.but(**{"weighted_words": True, "char_ngrams": True} | fixed)
        if not (depths := self._tile_depths()):
            return self._tunings(start, learner)
        tiled = (start.but(tiles=fixed.get("tiles", TILES), tile_columns=depth) for depth in depths)
        starts, *deeper = (self._tunings(each, learner) for each in tiled)
        if deeper and learner in self._ladders:
            starts, deeper = starts[-1:], [tunings[:1] for tunings in deeper]
        starts += chain.from_iterable(deeper)
        if "tiles" not in fixed and "tile_columns" not in fixed:
            starts.append(self._tunings(start, learner)[-1])
        return starts

    def _tile_depths(self) -> Sequence[int]:
        """The values of --tile-columns to try, or none if there are to be no tiles."""
        rows, fixed = self._trials.sample.rows, self._fixed.settings
        if isinstance(rows, Table):
            is_able = any(kind != "text" for kind in rows.kinds.values())
        else:
            is_able = rows.shape[1] <= MATRIX_COLUMNS
        if not fixed.get("tiles", is_able and self._recipes[self._learners[0]].kind != "KernelPerceptron"):
            return []
        depths = [fixed["tile_columns"]] if "tile_columns" in fixed else self._trials.task.tile_depths
        return depths[:1] if rows.shape[1] == 1 else depths

    def _tunings(self, start: Candidate, learner: str) -> list[Candidate]:
        """A learner with a ladder has its boldest first."""
        grid: Mapping[str, Sequence[Any]] = self._recipes[learner].grid
        if learner in self._ladders:
            parameter, ladder = self._ladders[learner]
            task = self._trials.task
            values = ladder[task.first_rungs]
            if _is_text(start):
                value, epochs = task.for_text(len(self._trials.sample))
                values = [with_smaller_steps(value, ladder, self._weight)]
                start = start.but(epochs=start.settings.get("epochs", epochs))
            grid = {parameter: values} | {name: [value] for name, value in task.searched_params().items()}
        grid = {**grid, **{name: [value] for name, value in self._params.items()}}
        return [
            start.but(learner=learner, params=dict(zip(grid, each, strict=True)))
            for each in product(*grid.values())
        ]

    def _changes(self, outcome: Outcome) -> Iterator[tuple[str, Candidate]]:
        """Each with a name, so that a kind of change that has lost once is not tried again."""
        best = outcome.candidate
        settings, fixed = best.settings, self._fixed.settings
        learner, params = settings["learner"], settings["params"]
        if learner in self._ladders and self._ladders[learner][0] not in self._params and not _is_text(best):
            parameter, ladder = self._ladders[learner]
            rung = ladder.index(params[parameter])
            if rung > 0 and (outcome.epochs > FEW_EPOCHS or "epochs" in fixed):
                yield "bolder", best.but(params=params | {parameter: ladder[rung - 1]})
            if rung + 1 < len(ladder) and (outcome.epochs < MANY_EPOCHS or "epochs" in fixed):
                yield "more cautious", best.but(params=params | {parameter: ladder[rung + 1]})
        if codes := dict.fromkeys(self._codes, "category"):
            yield "codes", replace(best, kinds=codes)
            # Many codes together single out a row.
            shallow = self._trials.task.tile_depths[0]
            if settings.get("tile_columns", shallow) != shallow and "tile_columns" not in fixed:
                yield "codes, shallow", replace(best.but(tile_columns=shallow), kinds=codes)
        if not (settings.get("tiles") or _is_text(best)):  # With those, AROW is seldom beaten.
            for rival in (name for name in self._learners if name != learner):
                yield from ((f"{rival} {k}", each) for k, each in enumerate(self._tunings(best, rival)))
        for name, changes in self._trials.task.variations(self._trials.metric.name, self._trials.targets):
            if not changes.keys() & fixed.keys():
                yield name, best.but(**changes)

    @cached_property
    def _codes(self) -> list[str]:
        trials = self._trials
        if not self._may_read_otherwise:
            return []
        codes, schema = (
            columns.codes(trials.sample.rows, trials.task.strata(trials.targets)),
            trials.source.schema,
        )
        # A number with a unit is no code, nor is one of a vector's.
        return self._unnamed(name for name in codes if name in schema.inputs and not schema.form(name).unit)


def with_smaller_steps(value: float, ladder: Sequence[float], times: float) -> float:
    """The value of a ladder's parameter that makes up for rows which count so many `times` as much."""
    if times == 1:
        return value
    return float(f"{value * times if ladder[-1] > ladder[0] else value / times:.2g}")


def _usual_weight(weights: np.ndarray | None) -> float:
    """The nearest power of ten. Weights may add up to 1 or to a population, and the ladders suit neither."""
    return 1 if weights is None else 10.0 ** round(math.log10(weights.mean()))


def _is_text(candidate: Candidate) -> bool:
    return bool(candidate.settings.get("char_ngrams") and not candidate.settings.get("tiles"))


def _merit(outcome: Outcome) -> float:
    return outcome.merit
