import numpy as np
import pytest

PEOPLE, PLACES = ["Ada", "Alan", "Grace", "Émile", "Jordan"], ["Leeds", "Łódź", "York", "Jordan"]


@pytest.fixture(scope="session")
def news():
    """Makes sentences of (word, part of speech, entity), with some wrong tags so that learning never ends."""

    def make(n, seed=0):
        rng = np.random.default_rng(seed)
        for _ in range(n):
            person = [(rng.choice(PEOPLE), "N", tag) for tag in ["B-PER", "I-PER"][: rng.integers(1, 3)]]
            verb = (rng.choice(["sang", "slept", "won"]), "V", "O" if rng.random() < 0.95 else "B-PER")
            place = [("in", "P", "O"), (rng.choice(PLACES), "N", "B-LOC")] * rng.integers(2)
            yield [tuple(map(str, token)) for token in [*person, verb, *place, (rng.integers(99), "D", "O")]]

    return lambda n, seed=0: list(make(n, seed))


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes text, or sentences as columns, to a file in the current folder."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        if not isinstance(content, str):
            content = "".join("".join(" ".join(token) + "\n" for token in each) + "\n" for each in content)
        (tmp_path / name).write_bytes(content.encode())
        return name

    return write
