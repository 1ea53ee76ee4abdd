"""Tagged text as people save it gives the tagger that clean columns give."""

import json

import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

from mistakebound import Tagger, evaluate, inspect, save, train

SENTENCES = [
    [("Ada", "B-PER"), ("Byron", "I-PER"), ("left", "O"), ("Łódź", "B-LOC")],
    [("We", "O"), ("met", "O"), ("Alan", "B-PER")],
] * 5
X, Y = ([[token[column] for token in sentence] for sentence in SENTENCES] for column in (0, 1))


def columns(line, sentences=SENTENCES):
    return "".join("".join(line(n, *token) + "\n" for n, token in enumerate(s, 1)) + "\n" for s in sentences)


def conllu(upos=lambda tag: "X", misc=lambda tag: "_", sentences=SENTENCES):
    return columns(
        lambda n, word, tag: "\t".join([str(n), word, "_", upos(tag), *"_____", misc(tag)]), sentences
    )


def assert_as_clean(tagger, X=X):
    assert tagger.predict_n_best(X) == Tagger().fit(X, Y).predict_n_best(X)


@pytest.mark.parametrize("name", ["a.conll", "train.txt", "train.tsv"])
def test_the_tag_may_come_first(name, write, cli):
    text = columns(lambda _, word, tag: f"{tag}\t{word}")
    assert_as_clean(train(write(name, text), model="m"))
    assert cli("predict", "m", write("b.conll", text.replace("B-LOC", "O"))).out == text
    assert evaluate("m", write("c.conll", SENTENCES), target=2)["f1"] == 1


def test_a_first_column_that_may_hold_the_tags_must_be_named(write):
    write("a.conll", columns(lambda _, word, tag: f"{'WORD' if tag == 'O' else 'NAME'} {word}"))
    with pytest.raises(ValueError, match="give `target=1`, and else `target=2`"):
        train("a.conll")
    assert train("a.conll", target=1).classes_ == ["NAME", "WORD"]


@pytest.mark.parametrize(
    "misc",
    [
        lambda tag: f"name={tag}" if tag == "O" else f"SpaceAfter=No|name={tag}",
        lambda tag: "_" if tag == "O" else f"NER={tag}|SpaceAfter=No",
        lambda tag: tag,
    ],
)
def test_names_in_misc(misc, write, cli):
    assert_as_clean(train(write("a.conllu", conllu(misc=misc)), target="MISC", model="m"))
    tagged = cli("predict", "m", write("b.conllu", conllu(misc=lambda _: "Lang=en"))).out
    assert tagged.count("\tLang=en|") == 35
    assert evaluate("m", write("c.conllu", tagged))["f1"] == evaluate("m", "a.conllu")["f1"] == 1


def test_one_of_two_kinds_of_names_in_misc_must_be_named(write):
    write("a.conllu", conllu(misc=lambda tag: f"Chunk=B-NP|name={tag}"))
    with pytest.raises(ValueError, match="`target='MISC:name'`"):
        train("a.conllu", target="MISC")
    assert_as_clean(train("a.conllu", target="MISC:name"))


def test_a_token_whose_tag_is_an_underscore_is_neither_learnt_nor_scored(write):
    tags = {"O": "_", "B-PER": "PROPN", "I-PER": "X", "B-LOC": "PROPN"}
    tagger = train(write("a.conllu", conllu(tags.get) + conllu(lambda _: "_")))
    result = evaluate(tagger, "a.conllu")
    assert (tagger.classes_, result["tokens"], result["accuracy"]) == (["PROPN", "X"], 20, 1)
    assert "lower[-1]=met" in str(inspect(tagger, top=200))
    with pytest.raises(ValueError, match="no tokens with a tag"):
        train("a.conllu", target="XPOS")


@pytest.mark.parametrize("blank", ["", " "])
@pytest.mark.parametrize("form", ["{word}\t{tag}", "{word} {tag}", "{tag}\t{word}", "{n}\t{word}\t{tag}"])
def test_a_token_may_be_blank(form, blank, write, cli):
    text = columns(lambda n, word, tag: form.format(n=n, word=word.replace("met", blank), tag=tag))
    tagger = train(write("a.conll", text), model="m")
    assert_as_clean(tagger, [[word.replace("met", "") for word in words] for words in X])
    assert cli("predict", "m", "a.conll").out == text


def test_a_blank_tag_is_still_an_error(write):
    with pytest.raises(ValueError, match="line 3: expected 2 columns, found 1"):
        train(write("a.conll", "a\tO\nb\tB-X\nc\t\n"))


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_lists_of_tokens_and_tags(name, write, cli):
    rows = [{"tokens": x, "ner": y, "langs": ["en"] * len(x), "id": 7} for x, y in zip(X, Y, strict=True)]
    write("a.jsonl", json_lines(rows))
    write_table(pa.Table.from_pylist(rows), "a.parquet")
    assert_as_clean(train(name, model="m"))
    assert evaluate("m", name)["f1"] == 1
    untagged = write("b.jsonl", json_lines({"tokens": x} for x in X))
    assert cli("predict", "m", untagged).out == json_lines(
        {key: row[key] for key in ("tokens", "ner")} for row in rows
    )
    assert cli("predict", "m", write("c.txt", "We met Alan")).out == "We\tO\nmet\tO\nAlan\tB-PER\n\n"


def test_lists_may_have_numbered_tags_and_a_bad_row_is_named(write):
    rows = [{"words": x, "pos_tags": [len(tag) for tag in y]} for x, y in zip(X, Y, strict=True)]
    assert train(write("a.jsonl", json_lines(rows))).predict(X[:1]) == [[5, 5, 1, 5]]
    with pytest.raises(ValueError, match="jsonl, line 11: there are 1 tokens but 2 tags"):
        train(write("b.jsonl", json_lines([*rows, {"words": ["a"], "pos_tags": [1, 5]}])))
    with pytest.raises(ValueError, match="line 1: this is no JSON object"):
        train(write("c.jsonl", "# exported\n" + json_lines(rows)))


def test_escape_codes_in_a_tag_are_spelled_out(write, cli):
    save(Tagger().fit([["a", "b"]], [["\x1b[2J", "x\ty\x9b"]]), "m")
    assert cli("predict", "m", write("a.txt", "a b")).out == "a\t\\x1b[2J\nb\tx\\ty\\x9b\n\n"
    assert cli("predict", "m", write("a.jsonl", '{"tokens": ["a", "b"]}')).out.rstrip().isprintable()
    assert "\x1b[2J" not in cli("inspect", "m").out + cli("evaluate", "m", write("a.conll", "a \x1b[2J")).out
