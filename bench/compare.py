"""Checks that two sides gave the same rows in the same order."""

import json

import polars as pl
from polars.testing import assert_frame_equal

from harness import Failure


def read(path):
    match path.suffix:
        case ".parquet":
            return pl.read_parquet(path)
        case ".arrow":
            return pl.read_ipc(path)
        case ".jsonl":
            return pl.read_ndjson(path, infer_schema_length=None)
        case ".json":
            return pl.DataFrame([row.get("value", row) for row in json.loads(path.read_bytes())], infer_schema_length=None)
        case suffix:
            return pl.read_csv(path, separator="\t" if suffix == ".tsv" else ",", infer_schema=False)


def conform(frame, schema):
    """Give an exported file's text the types that it was written from."""
    def typed(name, kind):
        if kind == pl.Datetime and frame.schema[name] == pl.String:
            return pl.col(name).str.replace("T", " ").str.strip_suffix("Z").str.to_datetime("%F %T%.f")
        return pl.col(name) if kind == pl.Datetime else pl.col(name).cast(kind)

    return frame.select(typed(name, kind) for name, kind in schema.items())


def plain(column, other):
    """Drop what differs between engines by convention: widths, units, zones and dictionaries."""
    kind = column.dtype
    if kind == pl.Datetime:
        return column.dt.replace_time_zone(None).dt.cast_time_unit("us")
    if kind == pl.Duration:
        return column.dt.cast_time_unit("us")
    if kind in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if kind == pl.Null:
        return column if other.dtype == pl.Null else plain(column.cast(other.dtype), other)
    if kind.is_numeric() and other.dtype.is_numeric():
        return column.cast(pl.Float64 if kind.is_float() or other.dtype.is_float() else pl.Decimal(38, 8))
    return column


def same(got, want, what):
    """Doubles may differ in their last digits, since only edk's sums are exact. All else must be equal."""
    if sorted(got.columns) != sorted(want.columns):
        raise Failure(f"{what}: edk has the fields {got.columns}, not {want.columns}")
    try:
        assert_frame_equal(pl.DataFrame([plain(column, want[column.name]) for column in got]),
                           pl.DataFrame([plain(want[column.name], column) for column in got]),
                           check_dtypes=False, rel_tol=1e-9, abs_tol=1e-7)
    except AssertionError as difference:
        raise Failure(f"{what}: the answers differ (edk's is on the left)\n{difference}") from None
