import bz2
import gzip
import lzma
import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from mistakebound import load_libsvm
from mistakebound.data.labels import Classes
from mistakebound.data.options import ReadOptions, Schema
from mistakebound.data.source import open_source
from mistakebound.errors import InputError

CLEAN = "+1 1:0.5 3:2\n-1 2:-7\n"
ROWS = [[0.5, 0, 2], [0, -7, 0]]


def dense(path, **arguments):
    return load_libsvm(path, **arguments)[0].toarray().tolist()


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ("+1 2:3 # see 9:9", [0, 3]),
        ("+1 2:3#9:9", [0, 3]),
        ("-1", [0]),
        ("+1 4:1 2:7", [0, 7, 0, 1]),
        ("+1 qid:9007199254740993 1:2", [2]),
        ("+1 1:2 qid:3", [2]),
    ],
)
def test_one_line(write, line, row):
    assert dense(write(line + "\n")) == [row]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "  ").replace("\n", " \n "),
        "\n# a:b\n" + CLEAN.replace("\n", "\n\n"),
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        CLEAN.encode("utf-16"),
    ],
)
def test_untidy_files_read_as_the_clean_one(write, content):
    X, y = load_libsvm(write(content))
    assert (X.toarray().tolist(), y.tolist()) == (ROWS, [1, -1])
    assert open_source(write(content)).read_all().rows[:, 1:].toarray().tolist() == ROWS


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("+1 2:1 2:7", "'2:7' repeats the index 2"),
        ("+1 2:1 1:1 2:7", "'2:7' repeats"),
        ("+1 1:2.5e-013:4", "'1:2.5e-013:4' is not a finite number"),
        ("+1 1:nan", "'1:nan' is not a finite"),
        ("+1 1:1e999", "'1:1e999' is not a finite"),
        ("+1 1:", "'1:' is not a finite"),
        ("+1 -3:1", "'-3:1' is not INDEX:VALUE"),
        ("+1 3", "'3' is not INDEX:VALUE"),
        ("1,2 3:1", "'1,2' is a list of labels. .*`task='multilabel'`"),
        ("3:1", "not with a label"),
        ("+1 3000000000:1", "'3000000000:1' is above the limit of 268,435,455. Hash"),
        ("+1 18446744073709551617:1", "above the limit"),
    ],
)
def test_errors_name_file_line_and_token(write, tiny_blocks, line, cause):
    path = write(CLEAN * 100 + "\n" + line + "\n" + CLEAN * 100, "bad.svm")
    for read in (load_libsvm, lambda path: open_source(path, ReadOptions(task="classify")).read_all()):
        with pytest.raises(InputError, match=f"bad.svm, line 202: .*{cause}"):
            read(path)


def test_a_huge_index_is_refused_before_allocation(write):
    path = write("+1 3000000000:1\n")
    with pytest.raises(InputError):  # Compiling allocates too, so it must come first.
        load_libsvm(path)
    tracemalloc.start()
    with pytest.raises(InputError):
        load_libsvm(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20


@pytest.mark.parametrize("name", ["rows", "rows.gz"])
def test_an_endless_line_is_refused(write, tiny_blocks, monkeypatch, name):
    monkeypatch.setattr("mistakebound.data.files.MAX_LINE_BYTES", 1000)
    text = (CLEAN + "1 " + " ".join(f"{index}:1" for index in range(1000))).encode()
    with pytest.raises(InputError, match="line 3: longer than the limit"):
        load_libsvm(write(gzip.compress(text) if name.endswith(".gz") else text, name))


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_compressed_files(write, tiny_blocks, suffix, module):
    packed = module.compress(CLEAN.encode() * 100)
    assert dense(write(packed, "rows" + suffix)) == ROWS * 100
    with pytest.raises(InputError, match="cut short"):
        load_libsvm(write(packed[:-9], "rows" + suffix))
    for read in (load_libsvm, open_source):
        with pytest.raises(InputError, match="is compressed with"):
            read(write(packed, "unmarked"))


def test_standard_input(stdin):
    assert dense(stdin(CLEAN)) == ROWS


def test_an_empty_file_has_no_rows(write):
    assert load_libsvm(write(""))[0].shape[0] == 0
    with pytest.raises(InputError, match="has no rows"):
        open_source(write("# nothing\n")).read_all()


@pytest.mark.parametrize("name", ["a1a", "heart_scale"])
def test_real_files_equal_scikit_learns_reading(samples_folder, name):
    X, y = load_libsvm(samples_folder / name)
    expected, labels = load_svmlight_file(samples_folder / name)
    assert X.shape == expected.shape
    assert (expected != X).nnz == 0
    assert y.tolist() == labels.tolist()


def test_width_and_base_can_be_given(write):
    path = write(CLEAN)
    assert dense(path, n_features=4) == [[*row, 0] for row in ROWS]
    assert dense(path, n_features=2) == [row[:2] for row in ROWS]
    assert dense(path, zero_based=True) == [[0, *row] for row in ROWS]
    assert dense(write("1 0:5 1:6\n")) == [[5, 6]]
    with pytest.raises(InputError, match="uses index 0"):
        load_libsvm(write("1 0:5\n"), zero_based=False)


def test_columns_agree_whether_or_not_index_0_is_seen(write, stdin, tiny_blocks):
    train = open_source(write("1 0:4 2:5\n", "train"))
    assert train.sample().rows.toarray().tolist() == [[4, 0, 5]]
    test = open_source(write("1 2:5\n", "test"), schema=train.schema)
    assert test.read_all().rows.toarray().tolist() == [[0, 0, 5]]

    late = open_source(stdin("1 2:5\n" * 1000 + "1 0:4 2:5\n"))
    assert late.sample().rows[:, 0].nnz == 0
    assert late.read_all().rows[-2:].toarray().tolist() == [[0, 0, 5], [4, 0, 5]]


def test_files_and_loaded_matrices_line_up_both_ways(write):
    path = write(CLEAN)
    source, (X, y) = open_source(path), load_libsvm(path)
    from_file = source.sample().rows
    assert (open_source((X, y), schema=source.schema).read_all().rows != from_file).nnz == 0
    assert open_source(path, schema=Schema()).read_all().rows.toarray().tolist() == ROWS


def test_spellings_of_a_label_are_one_class(write, tiny_blocks):
    labels = open_source(write("+1 1:1\n" * 100 + "1 1:1\n" * 100 + "1.0 1:1\n-1 1:1\n")).read_all().labels
    classes = Classes.of(labels)
    assert classes.names == ("-1", "+1")
    assert classes.encode(labels).tolist() == [1] * 201 + [0]


def test_rows_to_predict_need_no_label(write):
    block = open_source(write("1:2 2:3\n-1 2:4\n"), labelled=False).read_all()
    assert block.rows.toarray().tolist() == [[0, 2, 3], [0, 0, 4]]


def test_huge_indices_can_be_hashed(write):
    indices = [3_000_000_000, 2**64 - 1, 7, 10**19, 0]
    path = write("1 " + " ".join(f"{index}:{i + 1}" for i, index in enumerate(indices)) + "\n")
    expected = np.zeros(4)
    np.add.at(expected, [index * 0x9E3779B97F4A7C15 % 2**64 >> 62 for index in indices], range(1, 6))
    source = open_source(path, ReadOptions(hash_bits=2))
    for rows in (source.read_all().rows, open_source(path, schema=source.schema).read_all().rows):
        assert rows.toarray().tolist() == [expected.tolist()]
        assert rows.nnz == np.count_nonzero(expected)
