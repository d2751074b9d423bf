"""Each reader (file to store) and each writer (store to file), small and large."""

from functools import partial

import polars as pl

import compare
from case import Case, Source
from measure import answer, race
from suites.jobs import orders

READERS = ["csv", "tsv", "csv.gz", "csv.zst", "json", "jsonl", "parquet", "arrow"]
WRITERS = ["csv", "tsv", "excel-csv", "json", "jsonl", "parquet", "arrow"]
SHEET_ROWS = 100_000


def sheet(r, n):
    return orders(r, n).drop("placed").cast({pl.Categorical: pl.String})


def read_sheet(trial):
    """The peers need add-ons for XLSX, so edk runs alone and is checked against the rows that were generated."""
    [own] = trial.interleave([trial.deploy])
    compare.same(answer(trial, "out"), trial.case.sources["out"].frame(), "against the generated rows")
    yield race(trial.case.name, own, {}, True)


def cases(scale):
    for size, n in (("small", 1000), ("large", max(3e6 * scale, 1000))):
        case, few = partial(Case, polars=lambda out: (), sql={}), min(n, SHEET_ROWS)
        for kind in READERS:
            yield case(f"read-{kind}-{size}", {"out": Source(orders, n, kind)})
        yield Case(f"read-xlsx-{size}", {"out": Source(sheet, few, "xlsx")}, measure=read_sheet)
        for kind in WRITERS:
            yield case(f"write-{kind}-{size}", {"out": Source(orders, n)}, export=kind)
        for kind in ("xlsx", "table"):
            yield Case(f"write-{kind}-{size}", {"out": Source(orders, few)}, export=kind)
