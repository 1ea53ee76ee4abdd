"""Programs and model files of releases a55cb94 and a2309d2 keep working. They wrote the pins."""

import gzip
import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from release import odd_rows, rows, survey

from mistakebound import evaluate, inspect, load, save, train

TESTS = Path(__file__).parent


def pinned(part):
    return json.loads((TESTS / f"release/{part}.json").read_text())


MODELS, FORMAT_2 = pinned("models"), pinned("format_2")
NEW_DEFAULTS = {  # The changelog has each.
    ("mistakebound.train", "auto"),
    # None, which for classes means what the old default did:
    *(("mistakebound.compare", name) for name in ("learners", "metric", "init_scale")),
    ("mistakebound.curves", "learners"),
}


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
            elif old[argument] != "required" and (name, argument) not in NEW_DEFAULTS:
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
    columns = {"kinds": {"c": "category"}, "weight": "w", "id": "n"}
    model = train("d", learner="averaged", positive=["é"], hash_bits=None, **columns, **reading)
    assert evaluate(model, "d", **reading)["accuracy"] == 1


def unpacked(name, version=1):
    Path("m").write_bytes(gzip.decompress((TESTS / f"models/format-{version}/{name}.model.gz").read_bytes()))
    return "m"


def assert_answers(model, name, stage):
    found, expected = rows.answers(model, name), MODELS[name][stage]
    assert list(map(str, found["labels"])) == list(map(str, expected["labels"]))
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
    model = train(rows.further(name), from_=unpacked(name), keep_average=True, epochs=2)
    assert_answers(model, name, "further")


@pytest.mark.parametrize("name", [name for name in MODELS if "resumed" in MODELS[name]])
def test_a_checkpoint_from_the_middle_of_an_epoch_resumes_to_the_same_scores(name):
    assert not inspect(unpacked(name))["finished"]
    assert_answers(train(rows.training(name), model="m", resume=True), name, "resumed")


def assert_same(found, expected, tolerance):
    assert found.keys() == expected.keys()
    for part, answers in expected.items():
        if part.endswith(("scores", "probabilities")):
            assert_allclose(found[part], answers, rtol=tolerance, atol=tolerance, err_msg=part)
        else:
            assert found[part] == answers, part


@pytest.mark.parametrize("name", FORMAT_2)
def test_a_model_of_format_2_reads_odd_rows_as_it_did_even_if_saved_again(name):
    case = odd_rows.CASES[name]
    save(load(unpacked(name, 2)), "again")
    for path in ("m", "again"):
        assert_same(case.answers(path), FORMAT_2[name]["saved"], case.tolerance)


@pytest.mark.parametrize("name", [name for name in FORMAT_2 if "gone on" in FORMAT_2[name]])
def test_a_checkpoint_of_format_2_goes_on_as_it_did(name):
    case = odd_rows.CASES[name]
    case.go_on(unpacked(name, 2))
    assert_same(case.answers("m"), FORMAT_2[name]["gone on"], case.tolerance)
