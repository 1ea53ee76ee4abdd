"""The rows that release a2309d2's pinned models learnt, and the odd rows that they were asked about.

They must never change. Files go into the working folder.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import numpy as np
from release import rows, survey

from mistakebound import load, train

WORDS = {
    "no": ["late", "COLD", "C#", "isn't", "İSTANBUL", "太慢了", "😡", "http://a.example/bad/1"],
    "yes": ["quick", "Warm", "C++", "it’s", "ıslak", "很好吃", ":-)", "ada@b.example"],
}
# Each column's odd cells, which take turns in the rows that a model is asked about.
ODD_CELLS = {
    "number": ["", "7", "1000000"],
    "age": ["999999", "-1e9", "", "?", "41.5"],
    "price": ["$5", "5 €", "12%", "-", "1e12", "0"],
    "zip": ["02134", "2134", "99999"],
    "sex": ["male", "MALE", " Female ", "NA", "", "Male", "other"],
    "town": ["İZMİR", "izmir", "Iğdır", "ığdır", "NaT", "#DIV/0!", "N/A"],
    "mass": ["71.9 kg", "60 kg", "unknown"],
    "clock": ["13:05", "09:00", "1:05 PM", ""],
    "born": ["25/08/55", "25/08/99", "13/01/24 13:05", "", "1724544000", "August 25th, 2124"],
    "user": ["u17@a.example", "U17@A.example", "", "nobody", "u4@a.example"],
    "note": ["C# c C++ late", "İSTANBUL istanbul ISLAK", "http://a.example/bad/2?q=1", "", "很好吃:-) 😡"],
}


def customers(count, labels=("no", "yes"), seed=0):
    random = Random(seed)

    def pick(choices):
        return choices[int(random.random() * len(choices))]

    def customer(number):
        code = pick(range(len(labels)))
        words = 3 * WORDS["yes" if code % 2 else "no"] + WORDS["no"] + WORDS["yes"]
        return {
            "number": str(number),
            "age": str(20 + 12 * code + pick(range(30))),
            "price": "" if random.random() < 0.1 else f"{90 * random.random():.2f}",
            "zip": pick(["02134", "10001", "94110"][code % 2 :]),
            "sex": pick(["Male", "male", "Female", "NA", ""][code % 2 :]),
            "town": pick(["İzmir", "IĞDIR", "izmir", "NaT", "#DIV/0!"][code % 2 :]),
            "mass": pick(["71.9 kg", "60 kg", "82.5 kg"][code % 2 :]),
            "clock": pick(["13:05", "09:00", "23:59"][code % 2 :]),
            "born": f"{pick(range(13, 29))}/0{1 + code % 2 + pick(range(3))}/{pick([55, 68, 69, 99])}",
            "user": f"u{2 * pick(range(4000)) + code % 2}@a.example",
            "note": " ".join([*(pick(words) for _ in range(5)), f"w{code}"]),
            "outcome": labels[code],
        }

    return [customer(number) for number in range(1, count + 1)]


def only(columns, records):
    return [{name: row[name] for name in (*columns, "outcome") if name in row} for row in records]


def write_csv(records, name):
    return rows.write_csv(f"{name}.csv", records)


def write_semicolons(records, name):
    lines = [records[0].keys(), *(row.values() for row in records)]
    Path(f"{name}.csv").write_text(
        "".join(";".join(line).replace(".", ",") + "\n" for line in lines), "utf-8"
    )
    return f"{name}.csv"


def write_nested_json(records, name):
    def nested(row):
        return {"person": {key: row[key] for key in ("age", "sex")}} | only(["zip", "clock"], [row])[0]

    Path(f"{name}.jsonl").write_text("".join(json.dumps(nested(row)) + "\n" for row in records))
    return f"{name}.jsonl"


def write_fasttext(records, name):
    lines = (f"__label__{row.get('outcome', 'no')} {row['note']} .\n" for row in records)
    Path(f"{name}.txt").write_text("".join(lines), "utf-8")
    return f"{name}.txt"


def answers_to(model, X, prefix=""):
    """Labels are compared as text: a later release may give 1 where this one gave "1"."""
    found = {
        f"{prefix}labels": list(map(str, model.predict(X).tolist())),
        f"{prefix}scores": model.decision_function(X).tolist(),
    }
    try:
        return found | {f"{prefix}probabilities": model.predict_proba(X).tolist()}
    except ValueError:  # It is not calibrated.
        return found


@dataclass(frozen=True)
class Table:
    """A model of some of the customers' columns."""

    columns: tuple[str, ...]
    options: dict = field(default_factory=dict)
    labels: tuple[str, ...] = ("no", "yes")
    count: int = 120
    write: Callable = write_csv
    tolerance = 1e-9

    def records(self, seed=0):
        return only(self.columns, customers(self.count, self.labels, seed))

    def training(self):
        return self.write(self.records(), "train")

    def answers(self, path):
        odd = [{name: cells[n % len(cells)] for name, cells in ODD_CELLS.items()} for n in range(7)]
        usual = customers(2, self.labels, seed=2)
        asked = [{name: row[name] for name in self.columns} for row in odd + usual]
        model = load(path)
        found = {"classes": list(map(str, model.classes_.tolist())), "threshold": model.threshold}
        found |= answers_to(model, self.write(asked, "asked"))
        if self.write is write_csv:
            found |= answers_to(model, asked, "dicts' ")
            found["single labels"] = [str(model.predict_one(row)) for row in asked]
        return found

    def go_on(self, path):
        train(self.training(), model=path, resume=True, **self.options)


class Stream(Table):
    def go_on(self, path):
        survey.run(f"stream {self.write(self.records(seed=1), 'later')} --from {path} --model {path}")


@dataclass(frozen=True)
class Matrix:
    options: dict
    is_libsvm: bool = False
    tolerance = 1e-9

    def training(self):
        return rows.write_libsvm("train.svm", 90) if self.is_libsvm else rows.matrix(90)

    def answers(self, path):
        X = rows.matrix(6, seed=2)[0]
        X[:3, :3] += np.diag([999999, -1e9, 40])
        if not self.is_libsvm:
            return answers_to(load(path), X)
        lines = (" ".join(f"{j}:{x:.3f}" for j, x in enumerate(row, 1)) for row in X)
        Path("asked.svm").write_text("".join(f"0 {line} 9:1\n" for line in lines))
        return answers_to(load(path), "asked.svm")


def sentences(count, seed):
    """Each token is a word, its part of speech and its span tag."""
    random = Random(seed)
    phrases = [
        [("Émile", "PROPN", "B-PER"), ("McCoy-22", "PROPN", "I-PER")],
        [("in", "ADP", "O"), ("Łódź", "PROPN", "B-LOC")],
        [("Ada", "PROPN", "B-PER")],
        [("New", "ADJ", "B-LOC"), ("Ada", "PROPN", "I-LOC")],
        [("won", "VERB", "O"), ("#1", "NUM", "O")],
        [("New", "ADJ", "O"), ("太慢", "VERB", "O")],
    ]

    def phrase():
        place = int(random.random() * (len(phrases) + 1))
        return phrases[place] if place < len(phrases) else [(f"x{int(99 * random.random())}", "X", "O")]

    return [phrase() + phrase() + phrase() for _ in range(count)]


@dataclass(frozen=True)
class Tagged:
    suffix: str
    options: dict
    tolerance = 1e-4  # Its weights are float32.

    def _write(self, name, count, seed):
        def line(number, token):
            if self.suffix == "conllu":
                return "\t".join([str(number), token[0], "_", *token[1:], *"_____"]) + "\n"
            return " ".join(token) + "\n"

        lines = ("".join(line(*each) for each in enumerate(tokens, 1)) for tokens in sentences(count, seed))
        Path(path := f"{name}.{self.suffix}").write_text("\n".join(lines), "utf-8")
        return path

    def training(self):
        self._write("dev", 10, seed=1)
        return self._write("train", 40, seed=0)

    def answers(self, path):
        tagger, asked = (
            load(path),
            [*sentences(3, seed=2), [("ÉMILE", "_", ""), ("", "X", ""), ("9" * 50,) * 3]],
        )
        tokens = [[token[0] if self.suffix == "conllu" else token[:2] for token in each] for each in asked]
        return {
            "classes": tagger.classes_,
            "labels": tagger.predict(tokens),
            "scores": [score for ranked in tagger.predict_n_best(tokens, 3) for _, score in ranked],
            "printed": survey.run(f"predict {path} {self._write('asked', 2, seed=3)}"),
        }

    def go_on(self, path):
        train(self.training(), model=path, resume=True, **self.options)


PLAIN = ("number", "age", "price", "zip", "sex", "town", "mass", "clock", "born")
MIXED = ("age", "price", "sex", "born", "note")
AROW = {"learner": "arow", "params": {"average": True}, "epochs": 2}
DATES = {"kinds": {"born": "date"}}
CASES = {
    "plain-reading": Table(PLAIN, labels=("No", "Yes", "yes")),
    "zero-and-one": Table(("age", "price"), {"scale": "maxabs", "calibrate": True}, labels=("0", "1")),
    "semicolons": Table(("age", "price", "sex"), {"learner": "pa"}, write=write_semicolons),
    "nested-json": Table(("age", "sex", "zip", "clock"), write=write_nested_json),
    "fasttext": Table(("note",), {"hash_bits": 8}, write=write_fasttext),
    "dates": Table(("born", "age"), DATES),
    "hashed-categories": Table(("user", "sex"), {"hash_bits": 8, "epochs": 2}, count=1400),
    "weighted-text": Table(("note",), AROW | {"weighted_words": True, "char_ngrams": True, "hash_bits": 8}),
    "many-classes": Table(("note",), {"epochs": 2}, labels=tuple("abcdefghijklmnopqrst")),
    "table-tiles": Table(PLAIN, AROW | DATES | {"tiles": 12}, labels=("a", "b", "c")),
    "matrix-tiles": Matrix(AROW | {"tiles": 12}),
    "libsvm-tiles": Matrix(AROW | {"tiles": 12}, is_libsvm=True),
    "auto-threshold": Table(PLAIN, {"auto": True, "tiles": 12, "class_weight": {"yes": 4}}),
    "learnt-live": Table(MIXED, {"auto": True, "tiles": 12, "hash_bits": 8}),
    "from-nothing": Table((*PLAIN, "note"), count=40),
    "from-nothing-auto": Table(MIXED, count=20),
    "unfinished-auto": Table(MIXED, {"auto": True, "tiles": 12, "hash_bits": 8, "epochs": 3}),
    "unfinished-stream": Stream(MIXED),
    "unfinished-auto-stream": Stream(("age", "sex"), count=80),
    "tagger-of-conllu": Tagged("conllu", {"target": "XPOS", "learner": "pa", "epochs": 2}),
    "unfinished-tagger": Tagged("conll", {"epochs": 3, "dev": "dev.conll"}),
}
