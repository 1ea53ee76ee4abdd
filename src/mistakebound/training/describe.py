"""Tells the user how their input was read."""

import logging
import re
from collections import defaultdict

import numpy as np

from mistakebound.data.table import Table
from mistakebound.errors import listed, quoted
from mistakebound.models.bundle import Bundle

log = logging.getLogger(__name__)
MOST_LINES = 40
_ID_NAME = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[dD]$")


def columns_of(bundle: Bundle) -> dict[str, str]:
    """How each column is read, in words. Input that is no table has the one entry "features"."""
    schema, described = bundle.schema, bundle.encoding.describe()
    if schema.format != "table":
        shown = f"{bundle.encoding.n_features:,}"
        return {"features": described["features"].replace(shown, f"{count_features(bundle):,}", 1)}
    roles = {schema.target: "label", schema.weight: "weight"} | described
    return {name: roles.get(name, "not used") for name in schema.columns} | described


def count_features(bundle: Bundle) -> int:
    """Without the empty column 0 of LIBSVM input that counts from 1."""
    return bundle.encoding.n_features - bundle.schema.first_index


def announce_input(bundle: Bundle, name: str, rows: int, *, sampled: bool) -> None:
    if sampled:
        log.info("Streaming %s. Kinds and scaling are fixed from a sample of %s rows:", name, f"{rows:,}")
    else:
        log.info("Read %s rows of %s:", f"{rows:,}", name)
    columns = columns_of(bundle)
    if len(columns) > MOST_LINES:
        alike = defaultdict(list)
        for column, words in columns.items():
            alike["category" if words.startswith("category") else words].append(column)
        columns = {words: listed(names) for words, names in alike.items()}
    lines = [*columns.items(), ("classes", listed(bundle.classes.names, 12))]
    width = min(30, max(len(left) for left, _ in lines))
    for left, right in lines:
        log.info("  %s  %s", left.ljust(width), right)


def point_out_ids(rows: Table) -> None:
    """An ID teaches nothing, or gives away the label of a sorted file."""
    for name in filter(_ID_NAME.search, rows.columns):
        if len(np.unique(rows.columns[name])) == len(rows):
            log.warning("Column %s looks like an ID, but is a feature. Leave it out with --id.", quoted(name))
