"""`ChainLearner`: a tagger's weights, kept for the features in use, and the calls that learn and tag."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mistakebound.engine.rules import Clock, Weights
from mistakebound.engine.tables import new_table
from mistakebound.engine.vectors import SPARE
from mistakebound.errors import InputError, listed
from mistakebound.interrupts import interrupts_deferred
from mistakebound.learners.parameters import Parameters, as_dict
from mistakebound.learners.state import MAX_WEIGHTS
from mistakebound.tasks.tag import viterbi
from mistakebound.tasks.tag.features import Features
from mistakebound.tasks.tag.index import Index, Texts, packed, unpacked
from mistakebound.tasks.tag.sentences import MAX_TAGS, Column, tagged_runs
from mistakebound.tasks.tag.spans import bordered, impossible_links

_FILLS = {"weights": 0.0, "lag": 0.0, "sigma": 1.0}
_SAVED = ("tags", "history", "sentences", "updates", "averaged")
_WORK_PER_CALL = 2**30  # Ctrl-C waits for a kernel, so one call does about this many additions.
_TOKENS = {0: "dicts of features", 1: "words"}
_NO_LAG = np.zeros((0, 0), np.float32)


class Lesson(NamedTuple):
    """Sentences in a learner's own terms. It holds until that learner takes another."""

    features: Features
    tokens: viterbi.Tokens  # those that have a tag
    codes: np.ndarray
    places: np.ndarray
    unnamed: np.ndarray  # the features that may be spelled, or -1 once they are
    lattice: viterbi.Lattice
    difference: viterbi.Difference

    @property
    def n_sentences(self) -> int:
        return len(self.tokens.bounds) - 1


class ChainLearner:
    """A feature comes into use at its first update. It then has a place: a row in each of the `tables`."""

    def __init__(self, tables: Sequence[str], n_columns: int) -> None:
        self.n_columns = n_columns  # as in `Features`
        self.tags: list = []
        self.seen = np.zeros((1, 1), np.int64)  # how often each tag followed each, the border last
        self.index = Index()  # of the features in use, from place 1 on
        self.names: dict[int, str] = {}  # by place. A rare feature has none, as it may be private.
        self.format_2_spans = False  # as in `impossible_links`
        self.tables = {name: np.zeros((1, 0), np.float32) for name in tables}
        self.sentences = self.updates = self.averaged = 0
        self.history: dict[str, list] = {"updates": [], "val_accuracy": [], "val_f1": []}

    @classmethod
    def new(cls, params: Parameters, n_columns: int) -> Self:
        return cls(_tables_for(params), n_columns)

    def check_suits(self, params: Parameters) -> None:
        if list(self.tables) != _tables_for(params):
            raise InputError("The learner or its averaging has changed, so it cannot go on. Call fit.")

    def check_tokens(self, features: Features) -> None:
        if features.n_columns != self.n_columns and features.tokens.bounds[-1]:
            learnt, given = (
                _TOKENS.get(n, f"tuples of {n} columns") for n in (self.n_columns, features.n_columns)
            )
            raise InputError(f"This tagger learnt from {learnt}, but these tokens are {given}.")

    @property
    def used(self) -> int:
        return self.index.size + 1

    @property
    def epochs(self) -> int:
        return len(self.history["updates"])

    def end_epoch(self, updates: int, dev: dict[str, Any] | None = None) -> None:
        self.history["updates"].append(updates)
        for name in ("accuracy", "f1"):
            self.history[f"val_{name}"].append(dev[name] if dev else None)

    def admit(self, tags: Column, bounds: np.ndarray) -> None:
        """Make room for any new tags, and note which follow which."""
        is_tagged, bounds = tagged_runs(tags, bounds)
        if None in tags.values:
            tags = tags.chosen(is_tagged)
        if new := set(tags.values) - set(self.tags):
            if len(new) + len(self.tags) > MAX_TAGS:
                raise InputError(
                    f"The tags, such as {listed(tags.values, 3)}, pass the limit of {MAX_TAGS:,}."
                )
            if len({isinstance(tag, str) for tag in [*new, *self.tags]}) > 1:
                raise InputError("The tags must be all text or all whole numbers.")
            _check_size(self.used, len(new) + len(self.tags))
            with interrupts_deferred():
                self._add_tags(sorted(new))
        path = bordered(tags.codes_in(self.tags), bounds, len(self.tags))
        np.add.at(self.seen, (path[:-1], path[1:]), 1)
        self.format_2_spans = False

    def _add_tags(self, new: list) -> None:
        old, self.tags = self.tags, sorted([*self.tags, *new])
        codes = [self.tags.index(tag) for tag in old]
        seen, self.seen = self.seen, np.zeros((len(self.tags) + 1,) * 2, np.int64)
        self.seen[np.ix_([*codes, -1], [*codes, -1])] = seen
        self._resize(self.used + len(new), codes)
        links = _link_names(new)
        unused = np.flatnonzero(self.index.find(links.hashes) == 0)  # A user's feature may have the name.
        self.index.add(links.hashes[unused])
        self._name(self.index.find(links.hashes), unpacked(links.bytes))

    def _resize(self, n_places: int, codes: Any = slice(None)) -> None:
        for name, old in self.tables.items():
            self.tables[name] = new_table(len(self.tags), n_places, np.float32, _FILLS[name], "F").T
            self.tables[name][: len(old[: self.used]), codes] = old[: self.used]

    def _name(self, places: np.ndarray, names: Sequence[str]) -> None:
        self.names.update(zip(places.tolist(), names, strict=True))

    def _link_places(self) -> np.ndarray:
        return self.index.find(_link_names(self.tags).hashes)

    def lesson(self, features: Features, tags: Column) -> Lesson:
        """The tags must have been admitted."""
        tokens, places, common = features.tokens, self.index.find(features.keys), features.common()
        if None in tags.values:
            is_tagged, bounds = tagged_runs(tags, tokens.bounds)
            tokens, tags = tokens.chosen(is_tagged, bounds), tags.chosen(is_tagged)
        unnamed = common[np.array([place not in self.names for place in places[common].tolist()], bool)]
        room = viterbi.new_lattice(tokens, len(self.tags)), viterbi.new_difference(tokens)
        return Lesson(features, tokens, tags.codes_in(self.tags), places, unnamed, *room)

    def has_room_for(self, features: Features, tags: Column) -> bool:
        """Whether it could not pass the limit on weights, even if all of these were new."""
        n_places = self.used + len(tags.values) + len(features.keys) + viterbi.most_entries(features.tokens)
        return (n_places + SPARE) * (len(self.tags) + len(tags.values)) <= MAX_WEIGHTS

    def learn(self, params: Parameters, cost: float, lesson: Lesson, order: np.ndarray) -> int:
        """One pass over the sentences in `order`. Returns the updates."""
        before = self.updates
        while len(order):
            with interrupts_deferred():
                order = order[self.learn_some(params, cost, lesson, order)[0] :]
        return self.updates - before

    def learn_some(
        self, params: Parameters, cost: float, lesson: Lesson, order: np.ndarray
    ) -> tuple[int, int]:
        """Learn for a moment, which Ctrl-C must not cut short. Counts the sentences and updates."""
        features, tokens, codes, places, unnamed, lattice, difference = lesson
        if (needed := self.used + len(lattice.places) + SPARE) > len(self.tables["weights"]):
            _check_size(needed, len(self.tags))
            self._resize(min(2 * needed, MAX_WEIGHTS // len(self.tags)))
        flat = {name: table.reshape(1, -1) for name, table in self.tables.items()}
        done, updates = viterbi.learn(
            params._rule(*(flat[name] for name in params._own_tables)),
            Weights(flat["weights"], flat.get("lag", _NO_LAG)),
            cost,
            viterbi.Chain(self.tables["weights"].T, places, self._link_places()),
            self.used,
            tokens,
            codes,
            order[: _sentences_per_call(tokens, len(self.tags))],
            Clock(self.updates, self.sentences, self.epochs, self.averaged),
            lattice,
            difference,
        )
        new = np.flatnonzero(places >= self.used)
        self.index.add(features.keys[new[np.argsort(places[new])]])
        if (in_use := (unnamed >= 0) & (places[unnamed] > 0)).any():
            self._name(places[unnamed[in_use]], features.names(unnamed[in_use]))
            unnamed[in_use] = -1
        self.sentences, self.averaged = self.sentences + done, self.averaged + done
        self.updates += updates
        return done, updates

    def mean_weights(self, places: Any) -> np.ndarray:
        """The weights that predict, for each of some places and each tag."""
        weights = self.tables["weights"][places]
        if "lag" in self.tables and self.averaged:
            return weights - self.tables["lag"][places] / np.float32(self.averaged)
        return weights

    def restart_average(self) -> None:
        """Go on from the mean, which beats the last weights, and let what comes next count in full."""
        if "lag" in self.tables:
            with interrupts_deferred():
                self.tables["weights"][: self.used] = self.mean_weights(slice(self.used))
                self.tables["lag"][: self.used], self.averaged = 0, 0

    def _decoder(self, features: Features) -> tuple[viterbi.Chain, viterbi.Lattice]:
        """Only the weights that `features` meet are averaged, so predicting between steps stays cheap."""
        self.check_tokens(features)
        places, after, n_tags = self.index.find(features.keys), self._link_places(), len(self.tags)
        known = np.flatnonzero(places)
        table = new_table(n_tags, len(known) + 1, np.float32, order="F")
        table.T[1 : len(known) + 1] = self.mean_weights(places[known])
        places[known] = np.arange(1, len(known) + 1)
        lattice = viterbi.new_lattice(features.tokens, n_tags)
        lattice.links[:n_tags, :n_tags] = self.mean_weights(after)
        lattice.links[:, : n_tags + 1][impossible_links(self.tags, self.seen, self.format_2_spans)] = -np.inf
        return viterbi.Chain(table, places, after), lattice

    def predict(self, features: Features) -> Column:
        (chain, lattice), tokens = self._decoder(features), features.tokens
        codes, order = np.empty(tokens.bounds[-1], np.int32), np.arange(len(tokens.bounds) - 1)
        for start in range(0, len(order), at_once := _sentences_per_call(tokens, len(self.tags))):
            viterbi.decode(chain, tokens, order[start : start + at_once], lattice, codes)
        return Column(self.tags, codes)

    def ranked(self, features: Features, n: int) -> Iterator[list[tuple[list, float]]]:
        (chain, lattice), tokens = self._decoder(features), features.tokens
        codes = np.empty(tokens.bounds[-1], np.int32)
        for sentence, length in enumerate(np.diff(tokens.bounds)):
            viterbi.decode(chain, tokens, np.array([sentence]), lattice, codes)
            paths = viterbi.ranked_paths(lattice, length, n)
            yield [([self.tags[code] for code in path], score) for path, score in paths]

    def strongest(self, top: int) -> Iterator[list[tuple[str, float]]]:
        """For each tag, the features that favour it most."""
        for weights in self.mean_weights(slice(1, self.used)).T:
            positive = np.flatnonzero(weights > 0)
            best = positive[np.argsort(-weights[positive], kind="stable")[:top]]
            names = (self.names.get(place, f"hashed #{place}").lstrip("\t") for place in (best + 1).tolist())
            yield list(zip(names, weights[best].tolist(), strict=True))

    def to_file(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Most features have moved the weights of only a few tags. One bit for each weight says which."""
        tables = {name: table[1 : self.used].ravel() for name, table in self.tables.items()}
        moved = np.logical_or.reduce([table != _FILLS[name] for name, table in tables.items()])
        names = packed([self.names.get(place, "") for place in range(1, self.used)])
        arrays = {"keys": self.index.keys, "names": names, "seen": self.seen, "moved": np.packbits(moved)}
        arrays |= {name: table.compress(moved) for name, table in tables.items()}
        return {name: getattr(self, name) for name in ("n_columns", "format_2_spans", *_SAVED)}, arrays

    @classmethod
    def from_file(cls, saved: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        learner = cls([name for name in _FILLS if name in arrays], saved["n_columns"])
        for name in _SAVED:
            setattr(learner, name, saved[name])
        learner.format_2_spans = saved.get("format_2_spans", True)
        size, n_tags = len(arrays["keys"]), len(learner.tags)
        learner.seen = arrays["seen"].reshape(n_tags + 1, n_tags + 1).copy()
        learner._resize(size + 1, [])
        learner.index.add(arrays["keys"].astype(np.uint64))
        names = unpacked(arrays["names"])
        learner.names = {place: name for place, name in enumerate(names, 1) if name}
        if not (learner.index.size == len(names) == size and learner._link_places().all() and n_tags):
            raise ValueError("the features do not fit their names and tags")
        moved = np.flatnonzero(np.unpackbits(arrays["moved"]).view(bool))
        for name, table in learner.tables.items():
            table[1 : size + 1].ravel()[moved] = arrays[name]
        return learner


def _tables_for(params: Parameters) -> list[str]:
    averaged = ["lag"] if as_dict(params)["average"] else []
    return ["weights", *averaged, *params._own_tables]


def _check_size(n_places: int, n_tags: int) -> None:
    if n_places * n_tags > MAX_WEIGHTS:
        raise InputError(
            f"{n_places:,} features and {n_tags:,} tags pass the limit of {MAX_WEIGHTS:,} weights."
        )


def _link_names(tags: Sequence) -> Texts:
    return Texts(packed([f"\ttag[-1]={tag}" for tag in tags]))  # The tab sets them apart from a user's.


def _sentences_per_call(tokens: viterbi.Tokens, n_tags: int) -> int:
    work = n_tags * (len(tokens.features) + n_tags * int(tokens.bounds[-1]))
    return 1 + _WORK_PER_CALL * len(tokens.bounds) // (1 + work)
