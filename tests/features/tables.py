"""Small tables, and their features by name."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
from scipy import sparse

from mistakebound.data.table import Table


def table(**columns):
    """Columns named `text...` and `date...` are those; others are numbers or categories, by their cells."""
    kinds = {name: kind_of(name, cells[0]) for name, cells in columns.items()}
    arrays = {
        name: np.array(cells, object if isinstance(cells[0], str) else float)
        for name, cells in columns.items()
    }
    return Table.of(arrays, kinds)


def kind_of(name, cell):
    return (
        name[:4] if name.startswith(("text", "date")) else "category" if isinstance(cell, str) else "number"
    )


def by_number(encoding, rows):
    """For each row, its features that are not 0."""
    X = sparse.csr_matrix(encoding.transform(rows))
    assert X.shape == (len(rows), encoding.n_features)
    found = [dict(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in X]
    assert sum(map(len, found)) == X.nnz
    return found


def features(encoding, rows):
    return [{encoding.feature_name(j): x for j, x in row.items()} for row in by_number(encoding, rows)]


def random_table(n, seed=0):
    """Every kind of column, with gaps."""
    random = np.random.default_rng(seed)
    words = ["good", "Bad", "so-so", "好", "🙂", "don't", "é", *(f"w{k}" for k in range(40))]

    def texts(longest):
        return [" ".join(random.choice(words, random.integers(longest))) for _ in range(n)]

    return table(
        age=np.where(random.random(n) < 0.1, np.nan, random.normal(40, 9, n)),
        job=random.choice(["", "vet", "cook", f"job {seed}"], n).tolist(),
        text=texts(30),
        debt=random.integers(3, size=n) * seed,
        town=[f"town {k}" for k in random.integers(50 * seed, 50 * seed + 80, n)],
        text_title=texts(4),
        date=np.where(random.random(n) < 0.1, np.nan, 1e9 + 1e7 * random.random(n)),
    )


def write_reviews(path, n, seed=0):
    """Only the middle of a word tells its label, and hardly a word comes twice."""
    random = np.random.default_rng(seed)
    lines = [
        f"it was {a}{['awful', 'great'][k]}{b} to me,{['no', 'yes'][k]}\n"
        for a, b, k in random.integers([999, 999, 2], size=(n, 3))
    ]
    Path(path).write_text("review,label\n" + "".join(lines))
    return Path(path)


def write_days(path, first, count):
    """A shop that shuts on Sundays. Every tenth date is missing."""
    days = [date(2024, 1, 1) + timedelta(n) for n in range(first, first + count)]
    lines = (f"{day},{day.weekday() < 6}\n" if k % 10 else ",True\n" for k, day in enumerate(days))
    Path(path).write_text("day,open\n" + "".join(lines))
    return path
