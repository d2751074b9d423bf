"""Group-bys in the style of db-benchmark, from stored sources: few and many groups, and int, string and compound keys."""

from typing import Any

import numpy as np
import polars as pl
from polars import col

from case import Case, Source, query

SMALL_CARDINALITY = 100


def generate_measurements(random: np.random.Generator, row_count: int) -> pl.DataFrame:
    large_cardinality = max(row_count // SMALL_CARDINALITY, 2)

    def generate_ints(cardinality: int) -> pl.Series:
        return pl.Series(random.integers(1, cardinality + 1, row_count))

    def generate_labels(cardinality: int, digit_count: int) -> pl.Series:
        return "id" + generate_ints(cardinality).cast(pl.String).str.zfill(digit_count)

    return pl.DataFrame({
        "id1": generate_labels(SMALL_CARDINALITY, 3).cast(pl.Categorical),
        "id2": generate_labels(SMALL_CARDINALITY, 3).cast(pl.Categorical),
        "id3": generate_labels(large_cardinality, 10),
        "id4": generate_ints(SMALL_CARDINALITY),
        "id5": generate_ints(SMALL_CARDINALITY),
        "id6": generate_ints(large_cardinality),
        "v1": generate_ints(5),
        "v2": generate_ints(15),
        "v3": (random.random(row_count) * 100).round(6),
    })


v1, v2, v3 = col("v1"), col("v2"), col("v3")

# Each output has its CEL, its SQL and its Polars expression.
Outputs = dict[str, tuple[str, str, pl.Expr]]
SUM_V1 = ("sum(v1)", "sum(v1)::bigint", v1.sum())
SUM_V3 = ("sum(v3)", "sum(v3)", v3.sum())
MEAN_V3 = ("mean(v3)", "avg(v3)", v3.mean())
GROUPINGS: dict[str, tuple[list[str], Outputs]] = {
    "few-strings": (["id1"], {"a": SUM_V1}),
    "two-strings": (["id1", "id2"], {"a": SUM_V1}),
    "many-strings": (["id3"], {"a": SUM_V1, "b": MEAN_V3}),
    "few-ints": (["id4"], {"a": ("mean(v1)", "avg(v1)", v1.mean()), "b": ("mean(v2)", "avg(v2)", v2.mean()), "c": MEAN_V3}),
    "many-ints": (["id6"], {"a": SUM_V1, "b": ("sum(v2)", "sum(v2)::bigint", v2.sum()), "c": SUM_V3}),
    "median": (["id4", "id5"], {"a": ("median(v3)", "median(v3)", v3.median()), "b": ("stddev(v3)", "stddev(v3)", v3.std())}),
    "range": (["id3"], {"a": ("max(v1) - min(v2)", "max(v1) - min(v2)", v1.max() - v2.min())}),
    "corr": (["id2", "id4"], {"a": ("corr(v1, v2)", "corr(v1, v2)", pl.corr(v1, v2))}),
    "nearly-unique": (["id1", "id2", "id3", "id4", "id5", "id6"], {"a": SUM_V3, "b": ("count()", "count(*)", pl.len())}),
}


def build_grouping(name: str, sources: dict[str, Source], keys: list[str], outputs: Outputs) -> Any:
    key_list = ", ".join(keys)
    cel = ", ".join(f"{field}: '{forms[0]}'" for field, forms in outputs.items())
    sql = ", ".join(f"{forms[1]} as {field}" for field, forms in outputs.items())
    return query(name, sources, f"aggregate: {{group_by: [{key_list}], aggregations: {{{cel}}}}}",
                 lambda rows: rows.group_by(keys).agg(**{field: forms[2] for field, forms in outputs.items()}).sort(keys),
                 f"select {key_list}, {sql} from measurements group by all order by {key_list}", stored=True)


def cases(scale: float) -> list[Case]:
    sources = {"measurements": Source(generate_measurements, 10e6 * scale, "parquet")}
    top_two = query(
        "top-two", sources,
        """window: {partition_by: id6, order_by: {desc: v3}, fields: {position: rowNumber()}}
           filter: position <= 2
           select: {selections: [id6, position, v3], output_key: [id6, position]}""",
        lambda rows: rows.group_by("id6").agg(v3.top_k(2).sort(descending=True)).sort("id6")
        .select("id6", pl.int_ranges(1, v3.list.len() + 1).alias("position"), v3).explode("position", "v3"),
        """select id6, row_number() over (partition by id6 order by v3 desc) as position, v3 from measurements
           qualify position <= 2 order by id6, position""", stored=True)
    return [*(build_grouping(name, sources, keys, outputs) for name, (keys, outputs) in GROUPINGS.items()), top_two]
