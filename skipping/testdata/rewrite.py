"""Copies each Parquet file under SOURCE to OUT/pyarrow and, as older programs write, to OUT/pyarrow-old."""

import sys
from pathlib import Path

import pyarrow.parquet as pq


def main(source: Path, out: Path) -> None:
    for path in source.rglob("*.parquet"):
        rows = pq.ParquetFile(path).read()
        filters = {name: {"ndv": 50} for name in rows.column_names if name != "b"}
        writers: dict[str, dict[str, object]] = {
            "pyarrow": {"row_group_size": 5, "bloom_filter_options": filters},
            "pyarrow-old": {"use_deprecated_int96_timestamps": True, "store_decimal_as_integer": True, "store_schema": False},
        }
        for name, options in writers.items():
            copy = out / name / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(rows, copy, **options)


main(Path(sys.argv[1]), Path(sys.argv[2]))
