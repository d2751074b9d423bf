"""Each stage and family of functions beside Polars, small and large. The sources are stored before the clock starts."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from polars import col

import compare
from case import Source, query
from data import WORDS, YEAR, category, labels, phrases, times, with_nulls
from measure import answer, slowdown, store_sources


def facts(r, n):
    step = YEAR // n or 1
    return pl.DataFrame({
        "id": np.arange(n),
        "shop": r.integers(0, n // 8, n),
        "part": r.integers(0, n // 30, n),
        "tag": category(r, n, WORDS),
        "time": times(np.arange(n) * step + r.integers(0, step, n)),
        "x": r.normal(0, 100, n),
        "k": r.integers(0, 1000, n),
        "gappy": with_nulls(r, r.integers(0, 1000, n), 0.3),
        "name": phrases(r, n, 2) + labels(" ", r.integers(0, 10_000, n)),
        "price": (pl.Series(r.integers(1, 50_000, n)) / 100).cast(pl.Decimal(38, 2)),
        "items": pl.Series(r.integers(0, 100, (n, 2))).cast(pl.List(pl.Int64)),
    })


def shops(r, n):
    return pl.DataFrame({"shop": np.arange(n) + n // 10, "city": category(r, n, WORDS), "area": r.integers(10, 1000, n)})


def rates(r, n):
    return facts(r, n).select("part", "time", rate="x")


def bands(r, n):
    edges = np.linspace(-600, 600, n + 1)
    return pl.DataFrame({"band": np.arange(n), "lo": edges[:-1], "hi": edges[1:]})


x, k, name, time = col("x"), col("k"), col("name"), col("time")

# Each maps a name to its CEL and its Polars expression.
FUNCTIONS = {
    "arithmetic": {"a": ("x * k + 1", x * k + 1), "b": ("k > 500 ? x : 0", pl.when(k > 500).then(x).otherwise(0))},
    "numbers": {"a": ("round(x, 2)", x.round(2)), "b": ("sqrt(abs(x))", x.abs().sqrt()), "c": ("log1p(k)", k.log1p())},
    "angles": {"a": ("sin(x)", x.sin()), "b": ("atan2(x, k)", pl.arctan2(x, k.cast(pl.Float64)))},
    "nulls": {"a": ("coalesce(gappy, k)", pl.coalesce("gappy", k)), "b": ("nullIf(k, 7)", pl.when(k != 7).then(k))},
    "text": {"a": ("upper(name)", name.str.to_uppercase()), "b": ('padLeft(name, 20, "*")', name.str.pad_start(20, "*"))},
    "regex": {"a": ('regexExtract(name, "([0-9]+)$", 1)', name.str.extract("([0-9]+)$"))},
    "time": {"a": ("year(time)", time.dt.year()), "b": ('truncate(time, "week")', time.dt.truncate("1w")),
             "c": ('hour(time, "Asia/Tokyo")', time.dt.convert_time_zone("Asia/Tokyo").dt.hour())},
    "formatTime": {"a": ('formatTime(time, "%d/%m/%Y %H:%M")', time.dt.to_string("%d/%m/%Y %H:%M"))},
    "decimals": {"a": ("price * k + price", col("price") * k + col("price"))},
}
AGGREGATES = {
    "sums": {"a": ("count()", pl.len()), "b": ("sum(x)", x.sum()), "c": ("mean(k)", k.mean())},
    "extremes": {"a": ("min(x)", x.min()), "b": ("argMax(k, x)", k.max_by(x)), "c": ("last(k)", k.last())},
    "stddev": {"a": ("stddev(x)", x.std())},
    "median": {"a": ("median(x)", x.median())},
    "countDistinct": {"a": ("countDistinct(k)", k.n_unique())},
    "collect": {"a": ("collect(k)", k.implode())},
}
WINDOWS = {
    "shift": {"a": ("lag(x)", x.shift()), "b": ("diff(k)", k.diff()), "c": ("fillForward(gappy)", col("gappy").forward_fill())},
    "cumulative": {"a": ("cumSum(k)", k.cum_sum()), "b": ("cumMax(x)", x.cum_max())},
    "rolling": {"a": ("rollingMean(x, 10)", x.rolling_mean(10, min_samples=1))},
    "rolling-wide": {"a": ("rollingSum(k, 100000)", k.rolling_sum(100_000, min_samples=1)),
                     "b": ("rollingMax(x, 100000)", x.rolling_max(100_000, min_samples=1))},
    "rolling-time": {"a": ('rollingSum(k, duration("7d"))', k.rolling_sum_by("time", "7d"))},
    "partition-sum": {"a": ("sum(x)", x.sum())},
}


def cel(selections):
    return "{" + ", ".join(f"{field}: '{text}'" for field, (text, _) in selections.items()) + "}"


def expressions(selections):
    return [expression.alias(field) for field, (_, expression) in selections.items()]


def keep(*fields):
    return f"\nselect: {{selections: [{', '.join(fields)}]}}"


def families():
    for family, s in FUNCTIONS.items():
        yield family, f"select: {{selections: {cel(s)}}}", lambda t, e=expressions(s): t.select(e)
    for family, s in AGGREGATES.items():
        e = expressions(s)
        yield family, f"aggregate: {{group_by: [shop], aggregations: {cel(s)}}}", lambda t, e=e: t.group_by("shop").agg(e).sort("shop")
        yield (f"{family}-one-group", f"aggregate: {{group_by: {{one: 1}}, aggregations: {cel(s)}}}",
               lambda t, e=e: t.select(e).with_columns(one=1))
    for family, s in WINDOWS.items():
        e, rest = expressions(s), f"order_by: [time], selections: {cel(s)}}}{keep(*s)}"
        yield family, f"window: {{partition_by: [tag], {rest}", lambda t, e=e: t.select(each.over("tag") for each in e)
        if family.startswith("rolling"):
            yield f"{family}-one-group", f"window: {{{rest}", lambda t, e=e: t.select(e)


def join(kind, how, *fields):
    return (kind, f"{kind}: {{right_input: shops, using: [shop]}}{keep(*fields)}",
            lambda t, s: t.join(s, on="shop", how=how, maintain_order="left").select(fields), "shops")


# A name, the stages, Polars' version, and any second source.
STAGES = [
    ("filter", "filter: x > 0 && k < 900" + keep("x", "name"), lambda t: t.filter(x > 0, k < 900).select("x", "name")),
    ("fields", "withFields: {y: x * 2}\ndropFields: [items, price]\nrenameFields: {k: n}",
     lambda t: t.with_columns(y=x * 2).drop("items", "price").rename({"k": "n"})),
    ("rekey", "select: {selections: [name, id], output_key: [name, id]}", lambda t: t.select("name", "id").sort("name", "id")),
    ("distinct", "distinct: {by: [shop]}" + keep("shop", "x"), lambda t: t.select("shop", "x").unique("shop", keep="first", maintain_order=True)),
    ("sort", "sort: [{desc: x}]" + keep("id", "x"), lambda t: t.select("id", "x").sort("x", descending=True)),
    ("top", "sort: [{desc: x}]\nlimit: 10" + keep("id", "x"), lambda t: t.select("id", "x").sort("x", descending=True).head(10)),
    ("rank", "window: {partition_by: [tag], order_by: [k], selections: {a: rank()}}" + keep("a"), lambda t: t.select(a=k.rank("min").over("tag"))),
    ("disaggregate", "disaggregate: {collection: items, selections: {each: item}}" + keep("id", "each"),
     lambda t: t.select("id", each="items").explode("each", empty_as_null=False)),
    ("pivot", f"pivot: {{group_by: [part], name: tag, values: [{', '.join(WORDS)}], aggregation: sum(k)}}",
     lambda t: t.pivot("tag", on_columns=WORDS, index="part", values="k", aggregate_function="sum").sort("part")),
    ("unpivot", keep("id", "k", "shop") + "\nunpivot: {fields: [k, shop], name: variable, value: value}",
     lambda t: t.unpivot(["k", "shop"], index="id").sort("id", maintain_order=True)),
    ("check", "error: {if: k < 0, message: '\"negative\"'}" + keep("k"), lambda t: t.select("k").filter((k >= 0).all())),
    ("concatenate", "concatenate: {inputs: [shops]}" + keep("shop", "x", "area"),
     lambda t, s: pl.concat([t.select("shop", "x"), s.select("shop", "area")], how="diagonal"), "shops"),
    ("lookup", "select: {selections: {area: 'inputs.shops[shop].area'}}",
     lambda t, s: t.join(s, on="shop", how="left", maintain_order="left").select("area"), "shops"),
    join("innerJoin", "inner", "id", "city", "area"),
    join("leftJoin", "left", "id", "city", "area"),
    join("semiJoin", "semi", "id", "x"),
    join("antiJoin", "anti", "id", "x"),
    ("rightJoin", "rightJoin: {right_input: shops, right_selections: [area]}" + keep("x", "area"),
     lambda t, s: s.join(t, left_on="shop", right_on="id", how="left", maintain_order="left").select("x", "area"), "shops"),
    ("outerJoin", "outerJoin: {right_input: shops, right_selections: [area]}" + keep("x", "area"),
     lambda t, s: t.join(s, left_on="id", right_on="shop", how="full", maintain_order="left_right").select("x", "area"), "shops"),
    ("range-join", "innerJoin: {right_input: bands, where: right.lo <= left.x && left.x < right.hi}" + keep("id", "band"),
     lambda t, b: t.select("id", "x").join_where(b, col("lo") <= x, x < col("hi")).select("id", "band").sort("id"), "bands"),
    ("asOfJoin", "asOfJoin: {right_input: rates, using: [part], left_time: time, right_time: time}" + keep("id", "rate"),
     lambda t, r: t.join_asof(r, on="time", by="part", check_sortedness=False).select("id", "rate"), "rates"),
]

# A stage inside partitionedTransform, the same by its own grouping, and the fields to keep, of which the first is unique.
PARTITIONED = {
    "window": ("window: {order_by: [time], selections: {a: cumSum(x)}}",
               "window: {partition_by: [part], order_by: [time], selections: {a: cumSum(x)}}", ("id", "a")),
    "aggregate": ("aggregate: {aggregations: {a: sum(x)}}", "aggregate: {group_by: [part], aggregations: {a: sum(x)}}", ("part", "a")),
}


def partitioned(trial):
    grouped, order = trial.case.options["grouped"], trial.case.options["order"]
    (trial.folder / "grouped.yaml").write_text(grouped.template())
    store_sources(trial)
    samples = trial.interleave([partial(trial.deploy, over="sources"),
                                partial(trial.deploy, "-t", "grouped.yaml", workspace="grouped", over="sources")])
    compare.same(*(answer(trial, "out", workspace).sort(order) for workspace in ("bench", "grouped")), "against the plain stage")
    yield slowdown(f"{trial.case.name} over {trial.case.sources['facts'].count // 30:,} partitions, against the plain stage", *samples, most=2)


def cases(scale):
    for size, n in (("small", 1000), ("large", max(3e6 * scale, 1000))):
        main = {"facts": Source(facts, n, "parquet", "id")}
        others = {"shops": Source(shops, n / 8, "parquet", "shop"), "rates": Source(rates, n / 2, "parquet"),
                  "bands": Source(bands, n / 100, "parquet", "band")}
        for title, stages, polars, *more in [*STAGES, *families()]:
            yield query(f"{title}-{size}", main | {other: others[other] for other in more}, stages, polars, stored=True)
    for title, (inside, grouped, fields) in PARTITIONED.items():
        case = query(f"partitioned-{title}", main, f"partitionBy: [part]\npartitionedTransform: {{stages: [{{{inside}}}]}}{keep(*fields)}")
        yield replace(case, measure=partitioned, options={"grouped": query("", main, grouped + keep(*fields)), "order": fields[0]})
