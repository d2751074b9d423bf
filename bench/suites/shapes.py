"""Data and templates unlike those of the jobs suite, as whole jobs."""

import numpy as np
import polars as pl
from polars import col

from case import Case, Source, query
from data import WORDS, category, choice, labels, money, phrases, with_nulls
from suites.jobs import orders
from suites.stages import facts


def base(r, n, **more):
    return pl.DataFrame({"id": np.arange(n), "tag": category(r, n, WORDS), "x": money(r, n, 1000)} | more)


def wide(r, n):
    kinds = (lambda: r.integers(0, 10_000, n), lambda: money(r, n, 100), lambda: category(r, n, WORDS))
    return base(r, n, **{f"f{i}": kinds[i % 3]() for i in range(197)})


def long_text(r, n):
    return base(r, n, text=phrases(r, n, 150))


def quoted_text(r, n):
    return base(r, n, text=phrases(r, n, 8, [*WORDS, "yes,", '"so"', "line\nbreak"]))


def foreign_text(r, n):
    return base(r, n, text=phrases(r, n, 6, "größe naïve żółć привет κόσμε 東京 서울 مرحبا हिन्दी 🙂".split()))


def mostly_null(r, n):
    return base(r, n, **{f"f{i}": with_nulls(r, money(r, n, 100) if i % 2 else choice(r, n, WORDS), 0.95) for i in range(20)})


def skewed(r, n):
    return base(r, n, owner=labels("o", r.zipf(1.2, n) % n))


def composite(r, n):
    order = r.permutation(n)
    return base(r, n, region=labels("r", order % 50), serial=order // 50)


def uuids(r, n):
    digits = pl.Series(np.frombuffer(r.bytes(16 * n).hex().encode(), "S32")).cast(pl.String)
    return base(r, n, uuid=digits.str.replace(r"(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-"))


def ascending(r, n):
    return base(r, n, code=labels("k", np.arange(n), 9))


def descending(r, n):
    return ascending(r, n).reverse()


def totals(name, source, by="tag", of="x"):
    return query(name, {"rows": source}, f"aggregate: {{group_by: [{by}], aggregations: {{n: count(), total: sum({of})}}}}",
                 lambda t: t.group_by(by).agg(n=pl.len(), total=col(of).sum()).sort(by),
                 f"SELECT {by}, count(*) AS n, sum({of}) AS total FROM rows GROUP BY ALL ORDER BY 1")


def keyed(name, source):
    key = source.key
    return query(name, {"rows": source}, "filter: x > 100", lambda t: t.filter(col("x") > 100).sort(key),
                 f"FROM rows WHERE x > 100 ORDER BY {', '.join(key)}")


def texts(make, rows):
    return query(make.__name__.replace("_", "-"), {"rows": Source(make, rows, key="id")}, "select: {selections: [id, {n: size(text)}]}",
                 lambda t: t.select("id", n=col("text").str.len_chars()), "SELECT id, length(text) AS n FROM rows")


def many_pipelines(rows):
    """A hundred chains of five."""
    links = {f"p{i}": (f"p{i - 1}" if i % 5 else "rows", i) for i in range(500)}

    def polars(**frames):
        for name, (origin, i) in links.items():
            frames[name] = frames[origin].filter(col("id") != i).with_columns(x=col("x") + i).collect().lazy()
            yield name, frames[name]

    pipelines = "\n".join(f"{name}: {{from: {origin}, stages: [{{filter: id != {i}}}, {{withFields: {{x: x + {i}}}}}]}}"
                          for name, (origin, i) in links.items())
    sql = {name: f"SELECT * REPLACE (x + {i} AS x) FROM {origin} WHERE id != {i}" for name, (origin, i) in links.items()}
    return Case("many-pipelines", {"rows": Source(base, rows, key="id")}, pipelines, polars, sql, ("p4", "p499"))


def cases(scale):
    n = 2e6 * scale
    lists = {"rows": Source(facts, n / 2, "parquet", "id")}
    return [
        totals("wide", Source(wide, n / 20, key="id")),
        texts(long_text, n / 20), texts(quoted_text, n / 2), texts(foreign_text, n / 2),
        totals("crlf", Source(orders, n, key="order_id", crlf=True), "status", "price"),
        totals("mostly-null", Source(mostly_null, n, key="id"), of="f1"),
        totals("skewed", Source(skewed, n, key="id"), "owner"),
        keyed("composite-key", Source(composite, n, key=["region", "serial"])),
        keyed("uuid-key", Source(uuids, n, key=["uuid"])),
        keyed("sorted", Source(ascending, n, key=["code"])),
        keyed("reversed", Source(descending, n, key=["code"])),
        totals("small-files", Source(base, n / 4, key="id", files=max(round(5000 * min(scale, 1)), 2))),
        many_pipelines(n / 200),
        query("comprehension", lists, "select: {selections: {big: 'items.filter(i, i > 50).map(i, i * 2)'}}",
              lambda t: t.select(big=col("items").list.filter(pl.element() > 50) * 2),
              "SELECT [i * 2 FOR i IN items IF i > 50] AS big FROM rows"),
        query("regex", lists, """
              filter: name.matches("^[a-h].* [0-9]*7$")
              select: {selections: {masked: 'regexReplace(name, "[0-9]+", "N")'}}""",
              lambda t: t.filter(col("name").str.contains("^[a-h].* [0-9]*7$")).select(masked=col("name").str.replace_all("[0-9]+", "N")),
              "SELECT regexp_replace(name, '[0-9]+', 'N', 'g') AS masked FROM rows WHERE regexp_matches(name, '^[a-h].* [0-9]*7$')"),
    ]
