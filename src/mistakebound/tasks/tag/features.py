"""A token's features: the built-in ones, from words and further columns, or those of a dict."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from mistakebound.engine.jit import kernel
from mistakebound.errors import InputError
from mistakebound.features.privacy import MIN_ROWS_TO_SPELL
from mistakebound.tasks.tag.dicts import entries_of
from mistakebound.tasks.tag.index import Index, Texts, mixed, packed, unpacked
from mistakebound.tasks.tag.sentences import Column, Sentences, as_text, bounds_of, flattened, tags_of
from mistakebound.tasks.tag.viterbi import Tokens

# A template joins up to three attributes of the tokens around. Saved models depend on these.
_WORD_TEMPLATES = """
    bias[0] word[0] lower[-2] lower[-1] lower[0] lower[1] lower[2] lower[-1]|lower[0] lower[0]|lower[1]
    prefix1[0] prefix2[0] prefix3[0] prefix4[0] suffix1[0] suffix2[0] suffix3[0] suffix4[0] suffix5[0]
    suffix3[-1] suffix3[1] shape[-1] shape[0] shape[1]
    shape[-1]|shape[0] shape[0]|shape[1] shape[-1]|shape[0]|shape[1]
    lower[-1]|shape[0] shape[0]|lower[1] shape[-1]|lower[0] lower[0]|shape[1]
"""
_COLUMN_TEMPLATES = """
    c[-2] c[-1] c[0] c[1] c[2] c[-2]|c[-1] c[-1]|c[0] c[0]|c[1] c[1]|c[2]
    c[-2]|c[-1]|c[0] c[-1]|c[0]|c[1] c[0]|c[1]|c[2]
"""
_REACH = 2
_BORDER = "<border>"
_TOKENS_PER_CALL = 2048
MAX_COLUMNS = 20


@dataclass(frozen=True)
class Features:
    """Sentences as sparse rows. Their features are numbered afresh, and known elsewhere by their `keys`."""

    tokens: Tokens
    keys: np.ndarray
    names: Callable[[np.ndarray], list[str]]  # of features by number
    n_columns: int  # that a token had, or 0 if it brought its own features

    def __len__(self) -> int:
        return len(self.tokens.bounds) - 1

    def common(self) -> np.ndarray:
        """The features that so many sentences hold that a model may spell them."""
        tokens = self.tokens
        counts = _count_sentences(tokens.features, tokens.starts[tokens.bounds], len(self.keys))
        return np.flatnonzero(counts >= MIN_ROWS_TO_SPELL)


def features_of(sentences: Iterable) -> Features:
    """Of lists of words, of tuples of a word and more columns, of dicts, or of lists of names."""
    tokens, bounds = flattened(sentences, "tokens")
    kinds = set(map(type, tokens))
    if all(issubclass(kind, Mapping | list | set) for kind in kinds):
        return _given_features(tokens, bounds)
    if all(issubclass(kind, str | bytes) for kind in kinds):
        return built_in_features(Sentences([Column.of(tokens).mapped(as_text)], bounds))
    if all(issubclass(kind, tuple) for kind in kinds):
        if len(widths := set(map(len, tokens))) > 1 or 0 in widths:
            raise InputError(f"The tokens must be tuples of one length, not of {sorted(widths)}.")
        columns = [Column.of(as_text(token[column]) for token in tokens) for column in range(widths.pop())]
        return built_in_features(Sentences(columns, bounds))
    found = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise InputError(f"The tokens must all be words, all tuples or all dicts of features, not {found}.")


def labelled(sentences: Iterable, tags: Iterable) -> tuple[Features, Column]:
    features = features_of(sentences)
    column = tags_of(tags, features.tokens.bounds)
    if not column.values:
        raise InputError("There are no tokens.")
    return features, column


def built_in_features(sentences: Sentences) -> Features:
    bounds, n_tokens = sentences.bounds, sentences.bounds[-1]
    attributes, templates, parts = _parsed(len(sentences.columns))
    # Borders stand between the sentences, so that no template reaches from one into the next.
    places = np.arange(n_tokens) + _REACH * np.repeat(np.arange(1, len(bounds)), np.diff(bounds))
    spellings = [_BORDER, *templates]
    spelled = np.zeros((len(attributes), n_tokens + _REACH * len(bounds)), np.int32)
    for row, column in zip(spelled, _attributes(sentences.columns, attributes), strict=True):
        row[places] = column.codes + len(spellings)
        spellings += column.values
    texts, index = Texts(packed(spellings)), Index()
    steps = parts[:, :, 0] * spelled.shape[1] + parts[:, :, 1]  # from a token's place to each part's
    features = np.empty((n_tokens, len(templates)), np.uint32)
    for start in range(0, n_tokens, _TOKENS_PER_CALL):
        some = slice(start, start + _TOKENS_PER_CALL)
        features[some].ravel()[:] = index.add(_keys(texts.hashes, spelled.ravel(), places[some], steps))

    def names(numbers: np.ndarray) -> list[str]:
        """Such as `lower[-1]|lower[0]=new|york`."""
        token, template = np.divmod(index.origins[numbers], len(templates))
        pieces = np.column_stack([1 + template, spelled.ravel()[places[token, None] + steps[template]]])
        n_parts = np.array([name.count("[") for name in templates])[template, None]
        result = texts.chosen(pieces[present := np.arange(4) <= n_parts])
        marks = np.where(np.arange(4) < n_parts, np.frombuffer(b"=|||", np.uint8), 0)
        result[result == 0] = marks[present]
        return unpacked(result)

    rows = Tokens(np.zeros(0, np.float32), features.ravel(), np.arange(n_tokens + 1) * len(templates), bounds)
    return Features(rows, index.keys, names, len(sentences.columns))


def templates_for(n_columns: int) -> list[str]:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"A tagger reads at most {MAX_COLUMNS} columns of each token, not {n_columns:,}.")
    further = (_COLUMN_TEMPLATES.replace("c[", f"column{n}[") for n in range(2, n_columns + 1))
    return "".join([_WORD_TEMPLATES, *further]).split()


@cache
def _parsed(n_columns: int) -> tuple[list[str], list[str], np.ndarray]:
    """The attributes, the templates, and the attribute and offset of the three parts of each template."""
    names = templates_for(n_columns)
    parts = [(re.findall(r"(\w+)\[(.*?)\]", name) + [("bias", 0)] * 2)[:3] for name in names]
    attributes = sorted({attribute for three in parts for attribute, _ in three})
    numbered = [[(attributes.index(attribute), int(at)) for attribute, at in three] for three in parts]
    return attributes, names, np.array(numbered)


def _attributes(columns: Sequence[Column], attributes: Sequence[str]) -> Iterator[Column]:
    words = [unicodedata.normalize("NFC", word) for word in columns[0].values]
    lower = list(map(str.lower, words))
    for attribute in attributes:
        kind, n = attribute.rstrip("0123456789"), int(re.sub(r"\D", "", attribute) or 0)
        match kind:
            case "column":
                yield columns[n - 1]
            case "prefix":
                yield Column([word[:n] for word in lower], columns[0].codes)
            case "suffix":
                yield Column([word[-n:] for word in lower], columns[0].codes)
            case "shape":
                yield _shapes(words, columns[0].codes)
            case "bias":
                yield Column(["1"], np.zeros_like(columns[0].codes))
            case _:
                yield Column(words if kind == "word" else lower, columns[0].codes)


def _shapes(words: list[str], codes: np.ndarray) -> Column:
    """Capitals are X, other letters x and digits d, with runs cut short: McCoy-22 is XxXx-d."""
    letters = {"Lu": "X", "Lt": "X", "Ll": "x", "Lo": "o", "Lm": "o", "Mn": "", "Mc": "", "Nd": "d"}
    kinds = {ord(sign): letters.get(unicodedata.category(sign), sign) for sign in set("".join(words))}
    spelled = Column.of(word.translate(kinds) for word in words)
    return Column([re.sub(r"(.)\1+", r"\1", shape) for shape in spelled.values], spelled.codes[codes])


@kernel
def _keys(hashes: np.ndarray, spelled: np.ndarray, places: np.ndarray, steps: np.ndarray) -> np.ndarray:
    keys = np.empty((len(places), len(steps)), np.uint64)
    for token, place in enumerate(places):
        for template in range(len(steps)):
            key = hashes[1 + template]
            for part in range(3):
                key = mixed(key, hashes[np.uint32(spelled[np.uintp(place + steps[template, part])])])
            keys[token, template] = key
    return keys.ravel()


def _given_features(tokens: list, bounds: np.ndarray) -> Features:
    index, names = Index(), bytearray()
    features, values, lengths = [np.zeros(0, np.uint32)], [np.zeros(0, np.float32)], [np.zeros(0, np.int64)]
    for start in range(0, len(tokens), _TOKENS_PER_CALL // 4):
        texts, numbers, counts = entries_of(tokens[start : start + _TOKENS_PER_CALL // 4])
        known, seen = index.size, index.seen
        features.append(index.add(texts.hashes))
        names += texts.chosen(index.origins[known:] - seen).data
        values.append(numbers)
        lengths.append(counts)
    stored = values[0] if all((numbers == 1).all() for numbers in values) else np.concatenate(values)
    rows = Tokens(stored, np.concatenate(features), bounds_of(np.concatenate(lengths)), bounds)
    return Features(rows, index.keys, Texts(np.frombuffer(names, np.uint8)).decoded, 0)


@kernel
def _count_sentences(features: np.ndarray, starts: np.ndarray, n_features: int) -> np.ndarray:
    """How many sentences hold each feature. Sentence i has the `features` from `starts[i]` on."""
    tallies = np.zeros((n_features, 2), np.uint32)  # the count, and one more than the last sentence
    for sentence in range(1, len(starts)):
        for feature in features[starts[sentence - 1] : starts[sentence]]:
            tallies[feature, 0] += tallies[feature, 1] != sentence
            tallies[feature, 1] = sentence
    return tallies[:, 0]
