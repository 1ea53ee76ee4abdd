"""From raw rows to what an estimator takes.

An encoding is learnt from training rows and never changes, so any thread may use it. Both kinds have:

- `transform(rows)`: a matrix of exactly `n_features` columns, in which what is unknown counts for nothing;
- `extended(rows)`: the encoding that also knows the features and categories of more training rows;
- `feature_name(index)`, and `describe()` for how each column is read.
"""

from mistakebound.data.block import Table
from mistakebound.models.matrix_encoding import MatrixEncoding, learn_matrix_encoding
from mistakebound.models.scaling import Matrix
from mistakebound.models.table_encoding import TableEncoding, learn_table_encoding

Encoding = MatrixEncoding | TableEncoding


def learn_encoding(rows: Matrix | Table, *, scale: str | None = None, sampled: bool = False) -> Encoding:
    """Learn from training rows, which are `sampled` if more will follow. No `scale` picks one that suits."""
    learn = learn_table_encoding if isinstance(rows, Table) else learn_matrix_encoding
    return learn(rows, scale, sampled)
