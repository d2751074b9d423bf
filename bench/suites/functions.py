"""The JSON, conversion, text, time, list and statistical functions, one for each case. The sources are stored beforehand."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from polars import col

from case import Case, Source, query
from data import WORDS, YEAR, category, labels, phrases, times, with_nulls


def readings(r: np.random.Generator, n: int) -> pl.DataFrame:
    return pl.DataFrame({
        "id": np.arange(n),
        "shop": r.integers(0, n // 8, n),
        "tag": category(r, n, WORDS),
        "time": times(r.integers(0, YEAR, n)),
        "x": r.normal(0, 100, n),
        "k": r.integers(1, 1000, n),
        "growth": r.normal(1, 0.001, n),
        "gappy": with_nulls(r, r.integers(0, 1000, n), 0.3),
        "name": phrases(r, n, 2, [*WORDS, "café"]) + labels(" ", r.integers(0, 10_000, n)),
        "items": pl.Series(r.integers(0, 100, (n, 4))).cast(pl.List(pl.Int64)),
    }).with_columns(day=col("time").dt.date())


def documents(r: np.random.Generator, n: int) -> pl.DataFrame:
    user = pl.struct("shop", other=phrases(r, n, 2))
    return readings(r, n).select("id", payload=pl.struct("k", "name", "items", user=user).struct.json_encode())


def texts(r: np.random.Generator, n: int) -> pl.DataFrame:
    def corrupt(values: pl.Expr) -> pl.Expr:
        return pl.when(col("k") % 20 == 0).then(pl.lit("n/a")).otherwise(values)

    return readings(r, n).select(
        "id", "k", "name",
        other=phrases(r, n, 2),
        day_text=corrupt(col("time").dt.to_string("%F")),
        time_text=corrupt(col("time").dt.to_string("%FT%T")),
        local_text=corrupt(col("time").dt.to_string("%d/%m/%Y %H:%M")),
        amount_text=corrupt(col("x").round(2).cast(pl.String)),
        encoded=col("name").str.encode("base64"),
    )


def compute_ntile(bucket_count: int) -> pl.Expr:
    index, size, extra = pl.int_range(pl.len()), pl.len() // bucket_count, pl.len() % bucket_count
    return pl.max_horizontal(index // (size + 1), (index - extra) // size) + 1


x, k, name, day, items, gappy = col("x"), col("k"), col("name"), col("day"), col("items"), col("gappy")
LOCAL_FORMAT = "%d/%m/%Y %H:%M"

# Each maps a name to its CEL and its Polars expression or, where Polars lacks the function, DuckDB's.
SCALARS: dict[str, tuple[str, pl.Expr | str]] = {
    "jsonExtract": ('jsonExtract(payload, "$.user.other")', col("payload").str.json_path_match("$.user.other")),
    "parseJson": ('parseJson(payload, "struct<k:int,items:list<int>>").items',
                  col("payload").str.json_decode(pl.Struct({"k": pl.Int64, "items": pl.List(pl.Int64)})).struct.field("items")),
    "toJson": ('toJson({"k": k, "name": name})', pl.struct(k, name).struct.json_encode()),
    "tryDate": ("tryDate(day_text)", col("day_text").str.to_date("%F", strict=False)),
    "tryTimestamp": ("tryTimestamp(time_text)", col("time_text").str.to_datetime("%FT%T", time_unit="us", strict=False, cache=False)),
    "tryDecimal": ("tryDecimal(amount_text, 2)", col("amount_text").cast(pl.Decimal(38, 2), strict=False)),
    "tryParseDate": (f'tryParseDate(local_text, "{LOCAL_FORMAT}")', col("local_text").str.to_date(LOCAL_FORMAT, strict=False, cache=False)),
    "tryParseTime": (f'tryParseTime(local_text, "{LOCAL_FORMAT}")',
                     col("local_text").str.to_datetime(LOCAL_FORMAT, time_unit="us", strict=False, cache=False)),
    "md5": ("md5(name)", "md5(name)"),
    "left": ("left(name, 8)", name.str.head(8)),
    "right": ("right(name, 8)", name.str.tail(8)),
    "normalize": ('normalize(name, "NFD")', name.str.normalize("NFD")),
    "regexExtractAll": ('regexExtractAll(name, "[a-z]+")', name.str.extract_all("[a-z]+")),
    "levenshtein": ("levenshtein(other, day_text)", "levenshtein(other, day_text)"),
    "base64.encode": ("base64.encode(name)", name.str.encode("base64")),
    "base64.decode": ("string(base64.decode(encoded))", col("encoded").str.decode("base64").cast(pl.String)),
    "dateRange": ('dateRange(day, addDays(day, 5), "day")', pl.date_ranges(day, day + pl.duration(days=5), closed="left")),
    "monthsBetween": ("monthsBetween(date(2020, 1, 15), day)", (day.dt.year() - 2020) * 12 + day.dt.month() - 1 - (day.dt.day() < 15)),
    "listSum": ("listSum(items)", items.list.sum()),
    "listMean": ("listMean(items)", items.list.mean()),
    "listMin": ("listMin(items)", items.list.min()),
    "listMax": ("listMax(items)", items.list.max()),
    "orValue": ("items[?k % 8].orValue(0)", items.list.get(k % 8, null_on_oob=True).fill_null(0)),
    "transformList": ("items.transformList(i, v, i * v)", items * pl.int_ranges(items.list.len())),
}
AGGREGATES = {
    "firstValue": ("firstValue(gappy)", gappy.first()),
    "lastValue": ("lastValue(gappy)", gappy.last()),
    "mode": ("mode(k)", k.mode(maintain_order=True).first()),
    "corr": ("corr(x, k)", pl.corr(x, k).fill_nan(None)),
    "covariance": ("covariance(x, k)", pl.when(pl.len() > 1).then(pl.cov(x, k))),
    "weightedMean": ("weightedMean(x, k)", (x * k).sum() / k.sum()),
    "stringAgg": ("stringAgg(name)", name.str.join(",")),
}
# Each also has the field that orders its window.
WINDOWS = {
    "ntile": ("ntile(10)", compute_ntile(10), "id"),
    "percentRank": ("percentRank()", (k.rank("min") - 1) / (pl.len() - 1), "k"),
    "cumeDist": ("cumeDist()", k.rank("max") / pl.len(), "k"),
    "fillBackward": ("fillBackward(gappy)", gappy.backward_fill(), "id"),
    "ewma": ("ewma(x, 0.1)", x.ewm_mean(alpha=0.1, adjust=False), "id"),
    "rollingStddev": ("rollingStddev(x, 10)", x.rolling_std(10, min_samples=2), "id"),
    "cumProd": ("cumProd(growth)", col("growth").cum_prod(), "id"),
}


def cases(scale: float) -> Iterator[Case]:
    row_count = max(1e6 * scale, 1000)
    for title, (cel, peer) in SCALARS.items():
        make = documents if "payload" in cel else texts if re.search("name|_text|encoded", cel) else readings
        sources = {"readings": Source(make, row_count, "parquet", "id")}
        stages = f"select: {{selections: {{a: '{cel}'}}}}"
        if isinstance(peer, str):
            yield query(title, sources, stages, sql=f"SELECT {peer} AS a FROM readings", stored=True)
        else:
            yield query(title, sources, stages, lambda t, e=peer: t.select(a=e), stored=True)
    sources = {"readings": Source(readings, row_count, "parquet", "id")}
    for title, (cel, peer) in AGGREGATES.items():
        yield query(title, sources, f"aggregate: {{group_by: [shop], aggregations: {{a: '{cel}'}}}}",
                    lambda t, e=peer: t.group_by("shop").agg(a=e).sort("shop"), stored=True)
    for title, (cel, peer, order) in WINDOWS.items():
        yield query(title, sources, f"window: {{partition_by: [tag], order_by: [{order}], selections: {{a: '{cel}'}}}}\nselect: {{selections: [a]}}",
                    lambda t, e=peer: t.select(a=e.over("tag")), stored=True)
