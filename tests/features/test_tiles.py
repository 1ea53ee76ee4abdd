import math
import re
from bisect import bisect_right
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import onnxruntime
import pytest
from features.tables import random_table, table
from scipy import sparse

from mistakebound.errors import InputError
from mistakebound.features.boosting import LogisticLoss, SquaredLoss, boosted_cuts
from mistakebound.features.encoding import export_encoding, import_encoding, learn_encoding
from mistakebound.features.onnx_graph import Graph
from mistakebound.features.options import FeatureOptions
from mistakebound.learners.learner import Learner
from mistakebound.learners.recipes import parameters_of


def people(n, seed=0, jobs=("cook", "vet", "nurse", "")):
    rng = np.random.default_rng(seed)
    debt = np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n) * (1 + 9 * seed))
    towns = [f"town {k}" for k in rng.integers(40, size=n)]
    return table(age=rng.integers(18, 80, n), job=list(rng.choice(jobs, n)), debt=debt, town=towns)


def tiled(rows, codes=None, seed=0, **options):
    return learn_encoding(rows, options=FeatureOptions(**{"tiles": 70} | options), codes=codes, seed=seed)


def tiles_met(encoding, rows):
    X, tiles = encoding.transform(rows), encoding.blocks[-1]
    return X.indices[X.indices >= tiles.first].reshape(X.shape[0], -1)


def plain_cells(tiles, row):
    """For each tiling, the row's cell in each of its cuts."""
    cells = {}
    for tiling, column, slope, shift in tiles.cuts.tolist():
        value = row[tiles.columns[column]]
        if column < len(tiles.knots):
            position, count = None if math.isnan(value) else bisect_right(tiles.knots[column], value), 256
        else:
            known = tiles.categories[column - len(tiles.knots)]
            position, count = known.index(value) if value in known else None, len(known)
        last = ((count - 1) * slope + shift) // 65_536 + 1
        cell = last if position is None else (position * slope + shift) // 65_536
        cells.setdefault(tiling, []).append((cell, last + 1))
    return cells.values()


def plain_features(tiles, row):
    features, first, cut = [], tiles.first, 0
    for cells in plain_cells(tiles, row):
        index, size, key = 0, 1, 0
        for cell, count in cells:
            cut += 1
            index, size = index * count + cell, size * count
            mixed = cut * 0x9E3779B97F4A7C15 % 2**64
            key += cell * ((mixed ^ mixed >> 29) * 0x9E3779B97F4A7C15 % 2**64 >> 32 | 1)
        if size > tiles.limit:
            index, size = key % 2**32 * tiles.limit >> 32, tiles.limit
        features.append(first + index)
        first += size
    return features


def dicts(rows):
    return [dict(zip(rows.kinds, cells, strict=True)) for cells in zip(*rows.columns.values(), strict=True)]


NEW_ROWS = people(40, seed=1, jobs=("vet", "pilot", ""))


@pytest.mark.parametrize("most", [1, 3, 16])
def test_tiles_equal_a_plain_version(most):
    rows = people(300)
    encoding = tiled(rows, codes=rows.column("age").astype(int) // 30, tile_columns=most)
    tiles, X = encoding.blocks[-1], encoding.transform(NEW_ROWS)
    assert tiles_met(encoding, NEW_ROWS).tolist() == [plain_features(tiles, row) for row in dicts(NEW_ROWS)]
    assert (X.data[X.indices >= tiles.first] == np.float32(70**-0.5)).all()
    assert min(most, 4) <= np.bincount(tiles.cuts[:, 0]).max() <= min(most, 8)


def holds(condition, row):
    name, rest = re.fullmatch(r"(?:any )?(age|job|debt|town)(.*)", condition).groups()
    value = row[name]
    if isinstance(value, str):
        return rest == {"": " is missing", "pilot": " is new"}.get(value, f"={value}")
    if math.isnan(value) or rest in ("", " is missing"):
        return math.isnan(value) == bool(rest)
    if rest.startswith((" <", " >=")):
        sign, bound = rest.split()
        return (value < float(bound)) == (sign == "<")
    low, *high = map(float, re.split(" to " if " to " in rest else r"(?<=\d)-", rest[1:]))
    return low <= value <= high[0] if high else value == low


def test_a_tile_is_named_by_conditions_that_its_rows_meet():
    rows = people(900)
    encoding = tiled(rows, codes=(rows.column("debt") > 0.5) * 1, tiles=200, tile_columns=3)
    names = [[encoding.feature_name(j) for j in met] for met in tiles_met(encoding, NEW_ROWS)]
    names = [[name for name in own if not name.endswith("(hashed tiles)")] for own in names]
    assert min(map(len, names)) > 180
    for row, own in zip(dicts(NEW_ROWS), names, strict=True):
        assert all(holds(condition, row) for name in own for condition in name.split(" & "))
    for pattern in (r"age \d+-\d+ & debt .*", r"debt .* & job=vet"):
        assert any(re.fullmatch(pattern, name) for own in names for name in own)


def test_a_time_of_day_is_named_without_a_date():
    rows = table(date=3600.0 * (np.arange(240) % 24))
    encoding = tiled(rows, codes=(np.arange(240) % 24 >= 6) * 1)
    assert "date >= 06:00" in {encoding.feature_name(j) for j in tiles_met(encoding, rows).ravel()}


def test_hashed_tiles_are_named_by_their_columns():
    encoding = learn_encoding(people(300), options=FeatureOptions(tiles=8, tile_columns=16), hash_bits=8)
    tiles = encoding.blocks[-1]
    assert encoding.feature_name(tiles.first) == "age & debt & job & town (hashed tiles)"
    assert tiles.stop - tiles.first <= 2**8


def test_an_outlier_counts_as_the_largest_value():
    x = np.arange(100.0)
    tame, wild = (tiled(table(x=np.append(x, last))) for last in (100, 999_999))
    assert (
        tiles_met(tame, table(x=[*x, 100, 1e300])) == tiles_met(wild, table(x=[*x, 999_999, 1e300]))
    ).all()


def test_columns_that_tell_of_the_label_are_drawn_most_and_constant_ones_never():
    rng = np.random.default_rng(0)
    signal, ids = rng.normal(size=500), [f"row {i}" for i in range(500)]
    rows = table(noise=rng.normal(size=500), signal=signal, same=np.ones(500), id=ids)
    tiles = tiled(rows, codes=(signal > 0).astype(int), tiles=200, tile_columns=1).blocks[-1]
    drawn = dict(zip(tiles.columns, np.bincount(tiles.cuts[:, 1]), strict=True))
    assert drawn.keys() == {"noise", "signal", "id"}
    assert drawn["signal"] > 150
    assert tiled(table(same=np.ones(9))).blocks[-1].tag != "tiles"


def test_some_tiles_end_exactly_at_the_thresholds_of_a_rule():
    rows = people(2000)
    encoding = tiled(
        rows, codes=((rows.column("age") >= 37) & (rows.column("job") == "vet")) * 1, tile_columns=2
    )
    names = {encoding.feature_name(j) for j in tiles_met(encoding, rows[:99]).ravel()}
    assert names & {"age >= 37 & job=vet", "job=vet & age >= 37"}


@pytest.mark.parametrize("unit", [1e-9, 1e200])
def test_tiles_find_the_thresholds_of_a_number_whatever_its_unit_and_outliers(unit):
    rows = people(2000)
    targets = unit * (3 * (rows.column("age") >= 37) + (rows.column("age") >= 61))
    targets[5] = 1e9 * unit
    options = FeatureOptions(tiles=70, tile_columns=1)
    encoding = learn_encoding(rows, options=options, codes=np.zeros(2000, int), targets=targets)
    names = {encoding.feature_name(j) for j in tiles_met(encoding, rows[:99]).ravel()}
    assert {"age >= 37", "age >= 61"} <= names


def plain_boosted_cuts(bins, counts, is_number, targets, n_trees, depth):
    def leaves(cells):
        which = np.unique(np.ravel_multi_index(cells, [257] * len(cells)), return_inverse=True)[1]
        return which, np.bincount(which, g), np.bincount(which, h)

    def parted(column, threshold):
        own = bins[column]
        return (own >= threshold) * 1 + (own > 0) if is_number[column] else own

    def worth(cut):
        _, G, H = leaves([*cells, parted(*cut)])
        return round(((G * G - 0.5 * H) / (H + 2)).sum(), 9)

    def choices():
        n_leaves = leaves(cells)[0].max() + 1 if cells else 1
        for column, count in enumerate(counts):
            step = next(step for step in (1, 2, 4, 8) if n_leaves * math.ceil(count / step) <= 1024)
            thresholds = range(step + 1, count + step + 1, step) if is_number[column] else [0]
            yield from ((column, threshold) for threshold in thresholds)

    trees, are_classes = [], targets.dtype.kind == "i"
    if are_classes:
        scores = [
            np.full(len(targets), np.log((n + 1) / (len(targets) - n + 1))) for n in np.bincount(targets)
        ]
    else:
        scores = [np.full(len(targets), targets.mean())]
    for tree in range(n_trees):
        if are_classes:
            p = 1 / (1 + np.exp(-scores[k := tree % len(scores)]))
            g, h, unit = (targets == k) - p, p * (1 - p), 1
        else:
            unit = (targets - scores[k := 0]).std()
            g, h = (targets - scores[0]) / unit, np.ones(len(targets))
        cells, cuts, best = [], [], -np.inf
        while len(cuts) < depth and worth(cut := max(choices(), key=worth)) > best + 1e-6:
            best, cells, cuts = worth(cut), [*cells, parted(*cut)], [*cuts, list(cut)]
        which, G, H = leaves(cells)
        scores[k] += 0.3 * unit * (G / (H + 2))[which]
        trees.append(cuts + [[-1, -1]] * (depth - len(cuts)))
    return trees


@pytest.mark.parametrize("loss", [LogisticLoss, SquaredLoss])
def test_boosted_cuts_equal_a_plain_version(loss):
    rng, counts, is_number = np.random.default_rng(0), np.array([250, 12, 3]), np.array([True, True, False])
    bins = 1 + rng.integers(counts[:, None], size=(3, 400)).astype(np.uint16)
    bins[1, :40] = 0
    targets = ((bins[0] > 99) * 1 + (bins[1] > 8) * (bins[2] > 1) + (rng.random(400) < 0.2)) % 3
    targets = targets if loss is LogisticLoss else targets + rng.random(400)
    found = boosted_cuts(bins, counts, is_number, loss(targets), np.tile(np.arange(3), (7, 1)), 4)
    assert found.tolist() == plain_boosted_cuts(bins, counts, is_number, targets, 7, 4)


def test_the_seed_settles_the_tiles():
    first, again, other = (tiled(people(99), seed=seed).blocks[-1].cuts for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
def test_a_matrix_has_the_tiles_of_the_same_table_after_its_own_features(storage):
    X = np.random.default_rng(0).normal(size=(80, 3)).clip(0)
    of_table, of_matrix = tiled(rows := table(a=X[:, 0], b=X[:, 1], c=X[:, 2])), tiled(storage(X))
    of_matrix = import_encoding(*export_encoding(of_matrix))
    assert (tiles_met(of_matrix, storage(X)) == tiles_met(of_table, rows)).all()
    assert np.allclose(
        of_matrix.transform(storage(X))[:, :3].toarray(),
        0.5 / 3**0.5 * sparse.csr_array(learn_encoding(storage(X)).transform(storage(X))).toarray(),
    )
    assert of_matrix.extended(sparse.csr_array(np.ones((1, 9)))).n_features == of_matrix.n_features
    assert of_matrix.feature_name(2) == "feature 2"
    assert "feature 0" in of_matrix.feature_name(3)


@pytest.mark.parametrize("is_matrix", [False, True])
def test_onnx_gives_the_same_scores(is_matrix):
    X = np.random.default_rng(0).normal(size=(80, 5))
    encoding, rows = (tiled(X), X) if is_matrix else (tiled(people(300), np.arange(300) % 3), NEW_ROWS)
    graph, weights = Graph(), np.random.default_rng(1).normal(size=(encoding.n_features, 3))
    graph.output(
        "scores",
        reduce(partial(graph.apply, "Add"), encoding.onnx_terms(graph, weights, 0, np.float32)),
        float,
        3,
    )
    inputs = {"X": X.astype(np.float32)} if is_matrix else rows.columns
    scores = onnxruntime.InferenceSession(graph.serialised()).run(None, inputs)[0]
    assert np.allclose(scores, encoding.transform(rows) @ weights, atol=1e-5)


def test_cuts_that_a_kernel_could_not_follow_are_refused():
    tiles = tiled(people(99)).blocks[-1]
    beyond = tiles.cuts.copy()
    beyond[0, 1] = len(tiles.columns)
    for damage in ({"cuts": beyond}, {"cuts": tiles.cuts[::-1]}, {"knots": tiles.knots[:, :9]}, {"limit": 0}):
        with pytest.raises(ValueError, match="do not fit"):
            replace(tiles, **damage)


@pytest.mark.parametrize("options", [{"tiles": -1}, {"tiles": 10**6}, {"tiles": 2.5}, {"tile_columns": 0}])
def test_options_out_of_range_are_refused(options):
    with pytest.raises(InputError, match="whole number from"):
        FeatureOptions(**options)


def assert_same_entries(X, expected):
    assert X.shape == expected.shape
    for part in ("indptr", "indices", "data"):
        assert getattr(X, part).tolist() == getattr(expected, part).tolist()


@pytest.mark.parametrize(("tiles", "most"), [(1, 1), (70, 3), (33, 16)])
def test_tiles_found_across_rows_are_those_found_row_by_row(tiles, most):
    encoding = tiled(random_table(300), np.arange(300) % 3, tiles=tiles, tile_columns=most)
    rows = random_table(600, seed=1)
    encoding = encoding.extended(rows[:50])
    for some in (slice(None), slice(0, 1), slice(0, 0)):
        assert_same_entries(encoding.compact(rows[some]).tocsr(), encoding.transform(rows[some]))
    assert_same_entries(encoding.compact(rows)[[9, 2]].tocsr(), encoding.transform(rows[[9, 2]]))


def test_rows_without_tiles_can_take_the_same_form():
    for rows in (people(99), np.random.default_rng(0).normal(size=(9, 3))):
        encoding = learn_encoding(rows)
        expected = sparse.csr_array(encoding.transform(rows)).toarray()
        assert np.allclose(encoding.as_tiled(rows).tocsr().toarray(), expected)


@pytest.mark.parametrize(("name", "n_classes"), [("arow", 2), ("arow", 3), ("voted", 2)])
def test_compact_rows_give_exactly_the_same_model(name, n_classes):
    rows = people(300)
    codes = rows.column("age").astype(int) % n_classes
    encoding, scores = tiled(rows, codes), []
    for encode in (encoding.transform, encoding.compact):
        params = parameters_of(name, {"max_iter": 2}, shared={"average": True})
        learner = Learner.new(params, n_classes, encoding.n_features, np.float32, sparse=True)
        list(learner.fit_epochs(encode(rows), codes))
        scores.append(learner.scores(encode(people(300, seed=1))).tolist())
    assert scores[0] == scores[1]
