"""Programs and model files of release a55cb94 keep working. That release wrote the pins in `release/`."""

import gzip
import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from release import rows, survey

from mistakebound import evaluate, inspect, load, save, train

TESTS = Path(__file__).parent


def pinned(part):
    return json.loads((TESTS / f"release/{part}.json").read_text())


MODELS = pinned("models")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_call_still_binds_with_the_same_defaults():
    now = survey.signatures()
    for name, then in pinned("signatures").items():
        assert list(now[name]["positional"])[: len(then["positional"])] == list(then["positional"]), name
        old, new = (each["positional"] | each["keyword"] for each in (then, now[name]))
        assert set(old) <= set(new), name
        for argument, default in new.items():
            if argument not in old:
                assert default != "required", (name, argument)
            elif old[argument] != "required":
                assert default == old[argument], (name, argument)


@pytest.mark.parametrize("part", ["flags", "attributes", "json_keys"])
def test_nothing_has_gone(part):
    now = getattr(survey, part)()
    gone = {name: sorted(set(facts) - set(now[name])) for name, facts in pinned(part).items()}
    assert {name: facts for name, facts in gone.items() if facts} == {}


def test_the_options_of_reading_keep_their_names():
    Path("d").write_bytes("n;y;x;c;w;junk\n1;é;1,5;7;1;a\n2;b;-2,5;8;2;b\nbad\n".encode("cp1252"))
    reading = {"target": "y", "format": "csv", "header": True, "drop": ["junk"], "labels": None}
    reading |= {"skip_bad": 1, "encoding": "cp1252", "decimal": ","}
    model = train("d", positive=["é"], kinds={"c": "category"}, weight="w", id="n", hash_bits=None, **reading)
    assert evaluate(model, "d", **reading)["accuracy"] == 1


def unpacked(name):
    Path("m").write_bytes(gzip.decompress((TESTS / f"models/format-1/{name}.model.gz").read_bytes()))
    return "m"


def assert_answers(model, name, stage):
    found, expected = rows.answers(model, name), MODELS[name][stage]
    assert found["labels"] == expected["labels"]
    assert set(found["scores"]) == set(expected["scores"])
    for label, scores in expected["scores"].items():
        assert_allclose(found["scores"][label], scores, rtol=1e-9, atol=1e-12)
    if "probabilities" in expected:
        # A sigmoid that is fitted again agrees only as far as the release's optimiser had converged.
        assert_allclose(
            found["probabilities"], expected["probabilities"], atol=1e-12 if stage == "saved" else 1e-3
        )


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_the_same_answers_and_names_even_if_saved_again(name):
    save(load(unpacked(name)), "again")
    for path in ("m", "again"):
        assert_answers(load(path), name, "saved")
        strongest = inspect(path, top=3)["strongest"] or {}
        names = {label: [each["feature"] for each in top] for label, top in strongest.items()}
        assert names == MODELS[name]["strongest"]


@pytest.mark.parametrize("name", [name for name in MODELS if "further" in MODELS[name]])
def test_a_model_trains_further_to_the_same_scores(name):
    assert_answers(train(rows.further(name), from_=unpacked(name), epochs=2), name, "further")


@pytest.mark.parametrize("name", [name for name in MODELS if "resumed" in MODELS[name]])
def test_a_checkpoint_from_the_middle_of_an_epoch_resumes_to_the_same_scores(name):
    assert not inspect(unpacked(name))["finished"]
    assert_answers(train(rows.training(name), model="m", resume=True), name, "resumed")
