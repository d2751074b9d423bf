"""Writes the Parquet and Arrow test files with pyarrow, Polars and DuckDB.

Run it from the folder `source`. The NAME.want beside each file is kept by hand.
"""
import datetime as dt
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.ipc as ipc
import pyarrow.parquet as pq

moment = dt.datetime(2021, 4, 5, 6, 7, 8, 9000)
mixed = pa.table({
    "small": pa.array([-1, None, 3], pa.int8()),
    "u32": pa.array([2**32 - 1, 0, None], pa.uint32()),
    "u64": pa.array([1, None, 2**63 - 1], pa.uint64()),
    "huge": pa.array([[1], None, [2**64 - 1]], pa.list_(pa.uint64())),
    "real": pa.array([1.5, None, -0.25], pa.float32()),
    "flag": [True, None, False],
    "money": pa.array([Decimal("-1.25"), None, Decimal("0.00")], pa.decimal128(20, 2)),
    "text": pa.array(["é", None, ""], pa.large_string()),
    "coded": pa.array(["a", None, "a"]).dictionary_encode(),
    "fixed": pa.array([b"ab", None, b"cd"], pa.binary(2)),
    "day": [dt.date(1, 1, 1), None, dt.date(9999, 12, 31)],
    "at": pa.array([moment, None, moment], pa.timestamp("ms", "Asia/Tokyo")),
    "clock": [dt.time(9, 30), None, dt.time(0, 0, 0, 5)],
    "span": pa.array([90, None, -1], pa.duration("s")),
    "pair": pa.array([[1, 2], [None, 0], [3, 4]], pa.list_(pa.int16(), 2)),
    "lookup": pa.array([[("b", 1), ("a", None)], None, []], pa.map_(pa.string(), pa.int64())),
    "record": [{"x": [1, None]}, None, {"x": None}],
})
counted = pa.table({"n": [i * i - 9 for i in range(5)], "s": ["apple", "apply", None, "b", "ba"], "f": [i / 4 for i in range(5)]})


def both(name, table):
    pq.write_table(table, f"parquet/testdata/{name}.parquet", write_statistics=False)
    stream(name, table)


def stream(name, table):
    with ipc.new_stream(f"arrow/testdata/{name}.arrows", table.schema, options=ipc.IpcWriteOptions(compression="zstd")) as w:
        w.write_table(table, max_chunksize=2)


both("mixed", mixed)
both("not-utf8", pa.table({"a": pa.array([b"a", None, b"\xc3", b"\xa9"]).view(pa.string())}))
both("year-10000", pa.table({"a": pa.array([0, 253402300800000], pa.timestamp("ms"))}))
both("repeated-key", pa.table({"a": pa.array([[], [(1, 1), (1, 2)]], pa.map_(pa.int8(), pa.int8()))}))
both("39-digits", pa.table({"a": pa.array([Decimal(1), Decimal(10**38)], pa.decimal256(50, 0))}))
stream("views", pa.table({
    "runs": pa.RunEndEncodedArray.from_arrays([1, 3], ["a", None]),
    "scattered": pa.ListViewArray.from_arrays([2, 0, 0], [1, 3, 0], [7, 8, 9]),
}))

for codec in ["gzip", "brotli", "lz4", "zstd", "none"]:
    pq.write_table(counted, f"parquet/testdata/{codec}.parquet", compression=codec, data_page_version="2.0", use_dictionary=False,
                   store_schema=False, write_statistics=False, write_page_checksum=True, data_page_size=1, write_batch_size=2,
                   column_encoding={"n": "DELTA_BINARY_PACKED", "f": "BYTE_STREAM_SPLIT",
                                    "s": "DELTA_BYTE_ARRAY" if len(codec) == 4 else "DELTA_LENGTH_BYTE_ARRAY"})
pq.write_table(pa.table({"a": pa.array([-1, None], pa.timestamp("ns"))}), "parquet/testdata/int96.parquet", use_deprecated_int96_timestamps=True)

frame = pl.DataFrame({"text": ["a text too long to sit in its view", None], "kind": pl.Series(["x", None], dtype=pl.Categorical),
                      "span": [dt.timedelta(days=1), None], "items": [["a"], None]})
frame.write_parquet("parquet/testdata/polars.parquet")
frame.write_ipc("arrow/testdata/polars.arrow", compression="lz4")

duckdb.sql("""copy (select 1.5::decimal(4,1) as short, interval '1 day 2 seconds' as span,
    '00112233-4455-6677-8899-aabbccddeeff'::uuid as id, map {'k': [{'x': 1}]} as nested) to 'parquet/testdata/duckdb.parquet'""")
