"""One module for each `format`, with `read_text` or `read_parquet`. They cut rows into cells, no more."""
