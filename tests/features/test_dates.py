from datetime import UTC, datetime, timedelta
from functools import partial, reduce

import numpy as np
import pytest
from features.tables import features, table
from hypothesis import given, strategies as st

from mistakebound.features.encoding import learn_encoding

DAY = 86_400
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
MONTHS = ["January", "February", "March", "April", "May", "June", "July", "August", "September", "October"]
MONTHS += ["November", "December"]


def trends(encoding, days):
    return [row.get("date is later", 0) for row in features(encoding, table(date=np.array(days) * DAY))]


@given(st.integers(-62_135_596_800, -1) | st.integers(DAY, 253_402_300_799))
def test_weekday_month_and_hour_are_the_calendars(seconds):
    time = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
    encoding = learn_encoding(table(age=[1], date=[60]))
    assert features(encoding, table(age=[1], date=[seconds])) == [
        {
            f"date on a {WEEKDAYS[time.weekday()]}": 1,
            f"date in {MONTHS[time.month - 1]}": 1,
            f"date at {time:%H}:00-{time:%H}:59": 1,
        }
    ]


def test_a_time_on_the_first_day_of_1970_is_a_time_of_day():
    rows = table(date=[7200])
    assert features(learn_encoding(rows), rows) == [{"date at 02:00-02:59": 1}]


def test_days_have_no_hour_and_a_gap_has_only_its_own_feature():
    rows = table(date=[7 * DAY, np.nan], date_none=[np.nan, np.nan])
    encoding = learn_encoding(rows)
    assert features(encoding, rows) == [
        {"date on a Thursday": 1, "date in January": 1, "date_none is missing": 1},
        {"date is missing": 1, "date_none is missing": 1},
    ]
    assert encoding.describe()["date"] == "date, weekday, month and trend"


def test_the_trend_is_held_at_the_first_and_last_dates_of_training():
    encoding = learn_encoding(table(date=np.arange(201) * DAY))
    assert trends(encoding, [-50, 10, 100, 145, 200, 900]) == pytest.approx(
        [-10 / 9, -1, 0, 0.5, 10 / 9, 10 / 9]
    )
    later = encoding.extended(table(date=[280 * DAY, np.nan]))
    assert trends(later, [145, 280, 900]) == pytest.approx([0.5, 2, 2])
    assert trends(encoding.merged(later), [900]) == [2]
    assert later.extended(table(date=[250 * DAY])) is later


def test_a_date_that_stands_for_never_does_not_flatten_the_trend():
    days = [*range(200), 2_932_896]
    assert trends(learn_encoding(table(date=np.array(days) * DAY)), [10, 190, days[-1]]) == [-1, 1, 4]


def test_onnx_gives_the_same_scores():
    onnxruntime = pytest.importorskip("onnxruntime")
    from mistakebound.features.onnx_graph import Graph

    rng = np.random.default_rng(0)
    times = np.where(rng.random(300) < 0.1, np.nan, rng.integers(-4e9, 4e9, 300))
    columns = {"age": rng.normal(size=300), "date": times, "date_day": times[::-1] // DAY * DAY}
    rows, graph = table(**columns), Graph()
    encoding = learn_encoding(rows[:20])
    weights = rng.normal(size=(encoding.n_features, 3))
    total = reduce(partial(graph.apply, "Add"), encoding.onnx_terms(graph, weights, 0, float))
    graph.output("scores", total, float, 3)
    (scores,) = onnxruntime.InferenceSession(graph.serialised()).run(None, columns)
    assert scores == pytest.approx(encoding.transform(rows) @ weights)
