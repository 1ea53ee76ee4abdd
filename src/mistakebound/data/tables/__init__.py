"""Tables of every format: delimited text, JSON Lines, Parquet and DataFrames."""
