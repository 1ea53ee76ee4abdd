"""python-crfsuite from a CoNLL file to a model, with a tagger's built-in features made in Python.

    python crfsuite_tagger.py FILE TARGET MODEL TEMPLATE...

TARGET is UPOS or XPOS, and matters only to CoNLL-U.
Once MODEL is saved, it prints the seconds that CRFsuite itself took.
"""

import gzip
import re
import sys
import time
import unicodedata
from functools import cache

import pycrfsuite

COLUMNS = {"UPOS": 3, "XPOS": 4}
LETTERS = {"Lu": "X", "Lt": "X", "Ll": "x", "Lo": "o", "Lm": "o", "Mn": "", "Mc": "", "Nd": "d"}


def read(path, target):
    """Each sentence's tokens, as tuples, and its tags."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        for text in filter(str.strip, file.read().split("\n\n")):
            if ".conllu" in str(path):
                rows = [line.split("\t") for line in text.split("\n")]
                rows = [(row[1], row[COLUMNS[target]]) for row in rows if row[0].isdigit()]
            else:
                rows = [tuple(line.split()) for line in text.strip().split("\n")]
            yield [row[:-1] for row in rows], [row[-1] for row in rows]


@cache
def attributes(token):
    word = unicodedata.normalize("NFC", token[0])
    lower, shape = word.lower(), "".join(LETTERS.get(unicodedata.category(sign), sign) for sign in word)
    found = {"bias": "1", "word": word, "lower": lower, "shape": re.sub(r"(.)\1+", r"\1", shape)}
    found |= {f"prefix{n}": lower[:n] for n in range(1, 6)} | {f"suffix{n}": lower[-n:] for n in range(1, 6)}
    return found | {f"column{n}": value for n, value in enumerate(token[1:], 2)}


@cache
def parts(template):
    return [(name, 2 + int(offset)) for name, offset in re.findall(r"(\w+)\[(.*?)\]", template)]


def features(sentence, templates):
    """A dict for each token, made a template at a time, which is the quickest way that we found."""
    tokens, border, n = list(map(attributes, sentence)), ["<border>"] * 2, len(sentence)
    columns = {name: border + [token[name] for token in tokens] + border for name in tokens[0]}
    values = []
    for template in templates:
        shifted = [columns[name][start : start + n] for name, start in parts(template)]
        values.append(map("|".join, zip(*shifted, strict=True)) if shifted[1:] else shifted[0])
    return [dict(zip(templates, row, strict=True)) for row in zip(*values, strict=True)]


def main(path, target, model, *templates):
    trainer, seconds = pycrfsuite.Trainer("ap", verbose=False), 0.0
    trainer.set_params({"max_iterations": 10, "epsilon": 0, "feature.possible_transitions": True})
    for sentence, tags in read(path, target):
        dicts, start = features(sentence, templates), time.perf_counter()
        trainer.append(dicts, tags)
        seconds += time.perf_counter() - start
    start = time.perf_counter()
    trainer.train(model)
    print(seconds + time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
