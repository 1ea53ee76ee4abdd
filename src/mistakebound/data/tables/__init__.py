"""CSV, TSV, Parquet and DataFrames, read through DuckDB."""
