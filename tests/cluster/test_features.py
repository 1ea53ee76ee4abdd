import pytest
from features.tables import write_days, write_reviews
from unsearched import train

from mistakebound import evaluate


@pytest.mark.usefixtures("as_if_large")
def test_shards_share_the_weighted_text_of_the_sample(client, tmp_path):
    data, test = write_reviews(tmp_path / "d.csv", 1500), write_reviews(tmp_path / "t.csv", 200, seed=1)
    options = {"weighted_words": True, "char_ngrams": True, "kinds": {"review": "text"}, "hash_bits": 14}
    assert evaluate(train(data, cluster=client, shards=2, epochs=2, **options), test)["accuracy"] > 0.95


@pytest.mark.usefixtures("as_if_large")
def test_shards_join_the_dates_that_each_has_met(client, tmp_path):
    data = write_days(tmp_path / "d.csv", 0, 8000)
    model = train(data, cluster=client, shards=2, epochs=2, kinds={"day": "date"})
    dates = model._parts().encoding.blocks[0]
    assert (dates.latest - dates.earliest, evaluate(model, data)["accuracy"]) == (7998 * 86_400, 1)
