"""Whole jobs: read the files, compute, and durably store every source and result."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from polars import col

from case import Case, Source
from data import WORDS, YEAR, category, choice, labels, money, phrases, times
from harness import Failure
from measure import race

TICKERS = [f"{chr(65 + i % 26)}{chr(65 + i // 26)}{chr(65 + i * 7 % 26)}" for i in range(500)]
Ticks = partial(Source, time_format="%Y-%m-%dT%H:%M:%S%.3fZ")


def orders(r, n):
    return pl.DataFrame({
        "order_id": np.arange(1, n + 1),
        "customer_id": labels("C", r.integers(0, n // 10 * 102 // 100, n), 6),  # one in fifty has no customer
        "placed": times(np.sort(r.integers(0, YEAR, n))),
        "quantity": r.integers(1, 10, n),
        "price": money(r, n, 500),
        "status": category(r, n, ["paid", "shipped", "open", "returned"], [0.5, 0.3, 0.15, 0.05]),
        "note": category(r, n, [None, "gift", "leave at door, please", 'the "blue" one'], [0.7, 0.15, 0.1, 0.05]),
    })


def customers(r, n):
    return pl.DataFrame({
        "customer_id": labels("C", np.arange(n), 6),
        "name": phrases(r, n, 2) + labels(" ", r.integers(0, 1000, n)),
        "country": category(r, n, "AU BR CA DE ES FR GB IN IT JP MX NL NZ SE US ZA".split()),
        "segment": category(r, n, ["consumer", "business", "public"]),
    })


def enrich_polars(orders, customers):
    customers = customers.collect().rechunk().lazy()  # gathering from one chunk is a third faster
    lines = (orders.join(customers, on="customer_id", how="left", maintain_order="left")
             .with_columns(total=col("price") * col("quantity")).collect(engine="in-memory"))
    yield "lines", lines  # the file is in key order, and an expert would know not to sort it
    yield "revenue", (lines.lazy().group_by("country", "segment").agg(orders=pl.len(), revenue=col("total").sum())
                      .sort("country", "segment"))


def enrich(scale):
    sources = {"orders": Source(orders, 3e6 * scale, key="order_id"), "customers": Source(customers, 3e5 * scale, key="customer_id")}
    return Case("enrich", sources, """
        lines:
          from: orders
          stages:
            - leftJoin: {right_input: customers, using: [customer_id]}
            - withFields: {total: price * quantity}
        revenue:
          from: lines
          stages:
            - aggregate: {group_by: [country, segment], aggregations: {orders: count(), revenue: sum(total)}}
        """, enrich_polars, {
        "lines": "SELECT *, price * quantity AS total FROM orders LEFT JOIN customers USING (customer_id) ORDER BY order_id",
        "revenue": """SELECT country, segment, count(*) AS orders, sum(total) AS revenue FROM lines
                      GROUP BY ALL ORDER BY country NULLS FIRST, segment""",
    }, ("lines", "revenue"))


def firsts(r, n):
    return pl.DataFrame({"id": labels("key.k", r.permutation(n)), "value": r.integers(0, 1_000_000, n)})


def seconds(r, n):
    return pl.DataFrame({"id": labels("k", r.permutation(n) + n // 10), "other_value": category(r, n, WORDS)})


def keys_polars(firsts, seconds):
    with ThreadPoolExecutor(2) as pool:
        a, b = pool.map(lambda frame: frame.collect().sort("id", multithreaded=False).lazy(), (firsts, seconds))
    origin = pl.Enum(["firsts", "seconds"])
    yield "stacked", pl.concat([a.with_columns(discriminator=pl.lit("firsts", origin)),
                                b.with_columns(discriminator=pl.lit("seconds", origin))], how="diagonal")
    right = b.select(id="key." + col("id"), other_value="category " + col("other_value").cast(pl.String))
    yield "joined", a.set_sorted("id").join(right.set_sorted("id"), on="id", maintain_order="left")


def keys(scale):
    return Case("keys", {"firsts": Source(firsts, 1.5e6 * scale, key="id"), "seconds": Source(seconds, 1.5e6 * scale, key="id")}, """
        joined:
          from: firsts
          stages:
            - innerJoin:
                right_input: seconds
                right_key: '"key." + key'
                right_selections: {other_value: '"category " + other_value'}
        stacked:
          from: firsts
          stages:
            - concatenate: {inputs: [seconds]}
        """, keys_polars, {
        "joined": """SELECT a.*, 'category ' || other_value AS other_value
                     FROM firsts a JOIN seconds b ON a.id = 'key.' || b.id ORDER BY a.id""",
        "stacked": """(SELECT *, 'firsts' AS discriminator FROM firsts ORDER BY id)
                      UNION ALL BY NAME (SELECT *, 'seconds' AS discriminator FROM seconds ORDER BY id)""",
    }, ("joined", "stacked"))


def ticking(r, n):
    """A day of rising times, none equal: DuckDB leaves ties in an as-of join undefined."""
    step = 86_400_000 // n
    return {"time": times(millis=np.arange(n) * step + r.integers(0, step, n)), "ticker": category(r, n, TICKERS)}


def trades(r, n):
    return pl.DataFrame(ticking(r, n) | {"price": money(r, n, 500), "size": r.integers(1, 1000, n)})


def quotes(r, n):
    cents = r.integers(100, 50_000, n)
    return pl.DataFrame(ticking(r, n) | {"bid": cents / 100, "ask": (cents + r.integers(1, 20, n)) / 100})


def ticks_polars(trades, quotes):
    yield "priced", (trades.join_asof(quotes, on="time", by="ticker", check_sortedness=False)
                     .with_columns(change=col("price").diff().over("ticker")))


def ticks(scale):
    return Case("ticks", {"trades": Ticks(trades, 1.5e6 * scale), "quotes": Ticks(quotes, 2.5e6 * scale)}, """
        priced:
          from: trades
          stages:
            - asOfJoin: {right_input: quotes, using: [ticker], left_time: time, right_time: time}
            - window: {partition_by: [ticker], order_by: [time], selections: {change: diff(price)}}
        """, ticks_polars, {
        "priced": """SELECT *, price - lag(price) OVER (PARTITION BY ticker ORDER BY time) AS change
                     FROM trades ASOF LEFT JOIN quotes USING (ticker, time) ORDER BY time""",
    }, ("priced",))


def readings(r, n):
    return pl.DataFrame({"id": np.arange(n), "sensor": r.integers(0, n * 2 // 25, n), "value": r.normal(0, 100, n)})


def numbers_polars(readings):
    value = col("value")
    yield "derived", readings.with_columns(sine=value.sin(), size=value.abs(), rounded=value.round(2), change=value.diff())
    yield "sensors", readings.group_by("sensor").agg(readings=pl.len(), total=value.sum()).sort("sensor")


def numbers(scale):
    return Case("numbers", {"readings": Source(readings, 5e6 * scale, "parquet", "id")}, """
        derived:
          from: readings
          stages:
            - withFields: {sine: sin(value), size: abs(value), rounded: 'round(value, 2)'}
            - window: {selections: {change: diff(value)}}
        sensors:
          from: readings
          stages:
            - aggregate: {group_by: [sensor], aggregations: {readings: count(), total: sum(value)}}
        """, numbers_polars, {
        "derived": """SELECT *, sin(value) AS sine, abs(value) AS size, round(value, 2) AS rounded,
                      value - lag(value) OVER () AS change FROM readings""",
        "sensors": "SELECT sensor, count(*) AS readings, sum(value) AS total FROM readings GROUP BY ALL ORDER BY sensor",
    }, ("derived", "sensors"))


def visits(r, n):
    return pl.DataFrame({
        "time": times(np.sort(r.integers(0, YEAR, n))),
        "visitor": labels("u", r.integers(0, n * 2 // 15, n)),
        "kind": category(r, n, ["view", "click", "cart", "buy"], [0.6, 0.25, 0.1, 0.05]),
        "page": choice(r, n, ["/shop/", "/blog/", "/help/"], [0.7, 0.2, 0.1]) + choice(r, n, WORDS) + labels("/", r.integers(0, 100, n)),
        "millis": r.integers(1, 5000, n),
    })


def events_polars(visits):
    yield "shoppers", (visits.filter(col("page").str.starts_with("/shop/")).group_by("visitor")
                       .agg(visits=pl.len(), pages=col("page").n_unique()).sort("visitor"))


def events(scale):
    return Case("events", {"visits": Source(visits, 1.5e6 * scale, "jsonl")}, """
        shoppers:
          from: visits
          stages:
            - filter: page.startsWith("/shop/")
            - aggregate: {group_by: [visitor], aggregations: {visits: count(), pages: countDistinct(page)}}
        """, events_polars, {
        "shoppers": """SELECT visitor, count(*) AS visits, count(DISTINCT page) AS pages FROM visits
                       WHERE starts_with(page, '/shop/') GROUP BY ALL ORDER BY visitor""",
    }, ("shoppers",))


class Tiny(Case):
    SQL = """BEGIN;
        CREATE TABLE a AS FROM (VALUES ('key.0', 1), ('key.1', 15)) v(key, value);
        CREATE TABLE b AS FROM (VALUES ('0', 'a'), ('1', 'b')) v(key, other);
        CREATE TABLE out AS SELECT a.*, 'category ' || other AS other FROM a JOIN b ON a.key = 'key.' || b.key ORDER BY a.key;
        COMMIT"""

    def template(self, pipelines=True):
        return """\
sources:
  a: {value: {key.0: {value: 1}, key.1: {value: 15}}}
  b: {value: {"0": {other: a}, "1": {other: b}}}
pipelines:
  out:
    from: a
    stages:
      - innerJoin: {right_input: b, right_key: '"key." + key', right_selections: {other: '"category " + other'}}
"""


def tiny(trial):
    """Two processes on each side: one stores the join, and one prints it."""
    def own():
        return trial.deploy().then(trial.edk("stream", "get", "out"))

    def peer():
        store.unlink(missing_ok=True)
        os.sync()
        return trial.launch(cli, store, Tiny.SQL).then(trial.launch(*show)._replace(size=store.stat().st_size))

    def rows(command):
        return subprocess.check_output(command, cwd=trial.folder)

    if trial.options.alone:
        yield race("tiny", *trial.interleave([own]), {}, False)
        return
    cli, store = shutil.which("duckdb", path=os.path.dirname(sys.executable)) or shutil.which("duckdb"), trial.work / "store.duckdb"
    if not cli:
        raise Failure("the duckdb command is neither beside this Python nor on the PATH")
    show = [cli, "-readonly", "-json", store, "FROM out"]
    ours, theirs = trial.interleave([own, peer])
    got = rows(trial.command("stream", "get", "out", "--format", "jsonl", "--with-key"))
    if list(map(json.loads, got.splitlines())) != json.loads(rows(show)):
        raise Failure(f"the answers differ: edk gave {got}")
    yield race("tiny", ours, {"DuckDB": theirs}, True)


DEPLOYS = (enrich, keys, ticks, numbers, events)


def cases(scale):
    return [*(job(scale) for job in DEPLOYS), replace(enrich(scale), name="export", export="csv"), Tiny("tiny", {}, measure=tiny)]
