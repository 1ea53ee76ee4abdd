import gzip
import json
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
from conftest import data_folder

from mistakebound import Tagger, evaluate, inspect, save, train
from mistakebound.data import files
from mistakebound.tasks.tag import corpus

CONLLU = """\
# text = Vámonos al mar
1-2	Vámonos	_	_	_	_	_	_	_	_
1	Vamos	ir	VERB	v	_	0	root	_	_
2	nos	yo	PRON	p	_	1	obj	_	_
3	a la	a	ADP	a	_	4	case	_	SpaceAfter=No
3.1	ido	ir	AUX	x	_	_	_	1:aux	_
4	#	#	SYM	s	_	1	obl	_	Note=a b

"""
CLEAN = "# SYM O\nAda N B-PER\n\n#tag N O\n# SYM O\nYork N B-LOC\n\n"


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(corpus, "BLOCK_TOKENS", 300)


def answers(tagger, sentences):
    return tagger.predict_n_best([[token[:2] for token in each] for each in sentences], 2)


def test_a_file_gives_the_tagger_that_its_sentences_give(news, write):
    sentences = news(100)
    X, y = [[token[:2] for token in each] for each in sentences], [[t[2] for t in each] for each in sentences]
    trained = train(write("a.conll", sentences), learner="pa", params={"cost": 2, "C": 0.01}, seed=3)
    fitted = Tagger("pa", random_state=3, cost=2, params={"C": 0.01}).fit(X, y)
    assert answers(trained, sentences) == answers(fitted, sentences)
    assert evaluate(trained, "a.conll") == evaluate(fitted, X, y) == evaluate(fitted, "a.conll")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "   ").replace("\n", " \t\n"),
        "\ufeff" + CLEAN.strip(),
        "-DOCSTART- -X- -X- O\n\n" + CLEAN.replace("\n\n", "\n-DOCSTART-\n"),
        "\n\n" + CLEAN.replace("\n\n", "\n \n\n"),
        "# id = 1\n# a comment on it\n" + CLEAN,
        "# three words\n" + CLEAN.replace(" ", "\t"),
        "1 # SYM O\n2 Ada N B-PER\n\n1 #tag N O\n2 # SYM O\n3 York N B-LOC\n",
    ],
)
def test_files_as_people_save_them_read_alike_and_come_back_whole(text, write, cli):
    clean = train(write("clean.conll", CLEAN), model="m")
    assert evaluate(clean, "clean.conll")["tokens"] == 5
    assert inspect(train(write("other.conll", text)))["strongest"] == inspect(clean)["strongest"]
    blank = write("blank.conll", text.replace("B-PER", "_").replace("B-LOC", "O"))
    assert cli("predict", "m", blank).out.rstrip("\n") == text.lstrip("\ufeff").rstrip("\n")


@pytest.mark.parametrize(("target", "column"), [((), 3), (("--target", "xpos"), 4)])
@pytest.mark.parametrize("name", ["a.conllu", "a.conll"])
def test_predict_changes_only_the_tag_column_of_conllu(target, column, name, write, cli):
    assert cli("train", write(name, CONLLU), "--model", "m", *target).status == 0
    rows = [line.split("\t") for line in CONLLU.split("\n")]
    blank = [[*row[:column], "_", *row[column + 1 :]] if row[0].isdigit() else row for row in rows]
    assert cli("predict", "m", write("blank.txt", "\n".join(map("\t".join, blank)))).out == CONLLU
    result = json.loads(cli("evaluate", "m", name, "--json").out)
    assert (result["tokens"], result["accuracy"], result["f1"], len(result["tags"])) == (4, 1.0, None, 4)


def test_predict_takes_columns_without_tags_and_plain_text(write, cli):
    train(write("a.conll", CLEAN), model="pairs")
    train("a.conll", model="words", drop=2)
    assert cli("predict", "pairs", write("b.txt", "# SYM\nAda N\n")).out == "# SYM O\nAda N B-PER\n"
    tagged = "#\tO\nAda\tB-PER\n\n#tag\tO\n#\tO\nYork\tB-LOC\n\n"
    assert cli("predict", "words", write("c.txt", "# Ada\n#tag  #\tYork\n")).out == tagged
    assert cli("predict", "words", write("d.txt", "#\nAda\n\n#tag\n#\nYork\n\n")).out == tagged
    assert cli("predict", "words", write("e.txt", tagged.replace("B-PER", "O"))).out == tagged
    assert cli("predict", "words", "a.conll").out == CLEAN
    assert cli("predict", "words", write("empty.txt", "")).out == ""
    refusal = cli("predict", "pairs", write("f.txt", "Ada won again\n")).err
    assert "cannot tag plain text. For that, train it with --drop 2." in refusal
    assert "reads 2 of each token" in cli("predict", "pairs", "e.txt").err


def test_a_terminal_gets_no_control_codes(write, cli, monkeypatch):
    train(write("a.conll", CLEAN), model="m", drop=2)
    assert cli("predict", "m", write("b.txt", "Ada\x1b[2J\n")).out.startswith("Ada\x1b[2J\t")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert cli("predict", "m", "b.txt").out.startswith("Ada\\x1b[2J\t")


def test_target_picks_the_column_and_later_ones_are_not_read(write, cli):
    tagger = train(write("a.conll", CLEAN), target=2, model="m")
    assert inspect(tagger)["columns"] == {"1": "word", "2": "tag", "3": "not used"}
    assert cli("predict", "m", write("b.conll", CLEAN.replace("SYM", "_"))).out == CLEAN
    assert "knows none of the tags" in cli("evaluate", "m", "a.conll", "--target", 3).err


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.conll", CLEAN * 200 + "York B-LOC\n", "a.conll, line 1401: expected 3 columns, found 2"),
        ("a.conll", CLEAN + "a N O\n# O\n", "line 9: expected 3 columns"),
        ("a.conllu", CONLLU.replace("\tobj", ""), "line 4: expected 10 columns, found 9"),
        ("a.conllu", CONLLU.replace("3.1", "x"), "line 6: 'x' is no ID"),
        ("a.conll", CLEAN + "a N O\n" * 30_000, "line 8: this sentence has more than the limit of 10,000"),
        ("a.conll", "".join(f"w{i} t{i}\n\n" for i in range(1001)), "limit of 1,000"),
        ("a.conll", "a O\nb O\n", "Training needs two"),
        ("a.conll", "a\nb\n", "a column of words and one of tags"),
        ("a.conllu", "# nothing\n", "a.conllu has no tokens"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_its_place(name, text, message, write, cli, small_blocks):
    outcome = cli("train", write(name, text), "--model", "m")
    assert (outcome.status, Path("m").exists()) == (1, False)
    assert message in outcome.err


def test_other_encodings_and_compression(write, cli):
    Path("a.conll.gz").write_bytes(gzip.compress("a O\nCórdoba B-LOC\n\n".encode("latin-1") * 5))
    assert "--encoding" in cli("train", "a.conll.gz", "--model", "m").err
    assert "word[0]=Córdoba" in str(inspect(train("a.conll.gz", encoding="latin-1"), top=50))


@pytest.mark.parametrize(
    "flag",
    [
        *("--calibrate", "--no-intercept", "--scale none", "--class-weight balanced", "--cluster local"),
        *("--tiles 5", "--positive O", "--skip-bad 1", "--no-header", "--weight 2", "--learner kernel"),
    ],
)
def test_train_refuses_by_name_what_a_tagger_does_not_support(flag, write, cli):
    outcome = cli("train", write("a.conll", CLEAN), "--model", "m", *flag.split())
    assert outcome.status == 1
    assert "tagger" in outcome.err
    assert flag.split()[0].removeprefix("--") in outcome.err


def test_the_other_commands_refuse_too(write, cli):
    train(write("a.conll", CLEAN), model="m")
    for command, *flag in [
        ("predict", "--proba"),
        ("predict", "--top", "2"),
        ("evaluate", "--threshold", "0.5"),
    ]:
        assert f"does not support {flag[0]}" in cli(command, "m", "a.conll", *flag).err
    assert "is a tagger" in cli("export", "m", "m.onnx").err
    save(Tagger().fit([[{"a": 1}]], [["x"]]), "dicts")
    assert "dicts of features" in cli("predict", "dicts", "a.conll").err
    train([[0.0], [1.0]], ["a", "b"], model="rows")
    assert "no tagger" in cli("train", "a.conll", "--model", "new", "--from", "rows").err


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_conll_by_another_name_gives_a_tagger_or_a_refusal_that_names_the_flag(separator, news, write, cli):
    text = Path(write("a.txt", news(30))).read_text(encoding="utf-8").replace(" ", separator)
    assert "tagger, 4 tags" in cli("train", write("a.txt", text), "--model", "m").out
    assert "tagger, 4 tags" in cli("train", "a.txt", "--model", "more", "--from", "m").out
    assert "--task tag" in cli("train", write("b.txt", re.sub("[BI]-", "", text)), "--model", "n").err
    assert "tagger, 3 tags" in cli("train", "b.txt", "--model", "n", "--task", "tag").out
    assert "tagger, 3 tags" in cli("train", "b.txt", "--model", "n", "--format", "conll").out


@pytest.mark.parametrize("params", [{}, {"n_iter_no_change": 2}])
def test_a_stopped_run_resumes_to_the_same_bytes(params, news, write, small_blocks):
    options = {"dev": write("dev.conll", news(30, seed=1)), "params": params, "learner": "arow", "epochs": 4}
    train(write("a.conll", news(300)), model="whole", **options)

    def interrupt(stage, done, total, note):
        if stage.startswith("Epoch 2") and done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("a.conll", model="m", progress=interrupt, **options)
    assert not inspect("m")["finished"]
    with pytest.raises(ValueError, match="not the input"):
        train("dev.conll", model="m", resume=True, **options)
    with pytest.raises(ValueError, match="`seed` is 1 here"):
        train("a.conll", model="m", resume=True, seed=1, **options)
    train("a.conll", model="m", resume=True, **options)
    assert Path("m").read_bytes() == Path("whole").read_bytes()


def test_resume_finds_its_own_among_two_stopped_runs(news, write):
    def interrupt(*_):
        raise KeyboardInterrupt

    for seed in (0, 1):
        with pytest.raises(KeyboardInterrupt):
            train(write(f"{seed}.conll", news(20, seed)), model="m", progress=interrupt)
    assert inspect(train("0.conll", model="m", resume=True)) == inspect(train("0.conll"))


def test_predict_fills_in_the_column_that_was_learnt_last(write, cli):
    old = Tagger().fit([["Vamos", "nos"]], [["v", "p"]])
    train(write("a.conllu", CONLLU), target="XPOS", from_=old, model="m")
    assert cli("predict", "m", write("b.conllu", CONLLU.replace("\tv\t", "\t_\t"))).out == CONLLU
    with pytest.raises(ValueError, match="learner or its averaging has changed"):
        train("a.conllu", target="XPOS", from_=old.set_params(learner="arow"))


def test_evaluate_matches_numbered_tags_and_refuses_a_file_of_comments(write):
    assert evaluate(Tagger().fit([["a", "b"]], [[1, 2]]), write("a.conll", "a 1\nb 2\n"))["accuracy"] == 1
    with pytest.raises(ValueError, match="no tokens"):
        evaluate(train(write("a.conllu", CONLLU)), write("b.conllu", "# nothing\n"))


def test_early_stopping_keeps_the_best_epoch(news, write):
    paths = {"data": write("a.conll", news(60)), "dev": write("dev.conll", news(100, seed=1))}
    scores = inspect(train(**paths, epochs=30))["history"]["val_f1"]
    stopped = train(**paths, epochs=30, params={"n_iter_no_change": 30})
    assert len(inspect(stopped)["history"]["val_f1"]) == 1 + scores.index(max(scores)) < 30
    assert evaluate(stopped, "dev.conll")["f1"] == max(scores)


def test_from_adds_a_tag_and_leaves_the_old_tagger_alone(news, write):
    old = train(write("a.conll", news(200)))
    new = train(
        write("b.conll", [*news(20, seed=1), [("on", "P", "O"), ("Monday", "N", "B-DAY")]]), from_=old
    )
    assert set(new.classes_) - set(old.classes_) == {"B-DAY"}
    assert evaluate(new, "b.conll")["types"]["DAY"]["f1"] == 1.0
    assert evaluate(new, "a.conll")["accuracy"] > 0.95
    with pytest.raises(ValueError, match="`learner` is 'pa' here"):
        train("b.conll", from_=old, learner="pa")
    with pytest.raises(ValueError, match="knows none of the tags"):
        train("b.conll", from_=old, target=2)


def test_ten_times_the_corpus_trains_in_flat_memory(news, write, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 50_000)
    monkeypatch.setattr(corpus, "BLOCK_TOKENS", 20_000)
    train(write("a.conll", news(500) * 10), epochs=1)
    peaks = []
    for copies in (1, 10):
        tracemalloc.start()
        train(["a.conll"] * copies, epochs=2)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_a_pipe_allows_many_epochs_and_no_command_imports_scikit_learn(news, write):
    train(write("a.conll", news(50)), model="file")
    script = """if True:
        import sys, mistakebound as mb
        mb.train("-", format="conll", model="pipe")
        mb.evaluate("pipe", "a.conll"), mb.inspect("pipe"), mb.load("pipe").predict([[("a", "N")]])
        assert "sklearn" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], input=Path("a.conll").read_bytes(), check=True)
    assert Path("pipe").read_bytes() == Path("file").read_bytes()


def test_english_parts_of_speech():
    folder = data_folder("tagging/ewt")
    assert evaluate(train(folder / "train.conllu.gz"), folder / "dev.conllu.gz")["accuracy"] > 0.95


def test_a_tagger_does_not_go_on_with_blank_tags(write, cli):
    train(write("a.conll", CLEAN), model="old")
    outcome = cli("train", write("b.conll", "Ada N _\nYork N _\n"), "--from", "old", "--model", "m")
    assert (outcome.status, Path("m").exists()) == (1, False)
    assert "knows none of the tags '_'" in outcome.err
