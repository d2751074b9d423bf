"""Nexmark's q3, q4, q7 and q9 through `edk run`, with every write durable before the next is sent.

Events are 2% persons, 6% auctions and 92% bids, at 10,000 a second of event time, as in the reference generator. The
values are seeded here, and the rows lack its `extra` padding, so the timings are not comparable to the last digit.
"""

import io
import statistics
import time
from collections.abc import Iterator
from typing import TypeAlias

import duckdb
import numpy as np
import numpy.typing as npt
import polars as pl
import pyarrow as pa

import compare
from case import Case, Source
from data import choice, labels, phrases, times
from harness import Trial
from measure import answer, duration
from service import start_service

Ints: TypeAlias = npt.NDArray[np.int64]
Random: TypeAlias = np.random.Generator

EPOCH_EVENTS, EPOCH_AUCTIONS, EPOCH_BIDS = 50, 3, 46  # each epoch starts with one person
EVENTS_PER_MILLISECOND, OPEN_AUCTIONS, ACTIVE_PERSONS, HOT_STRIDE = 10, 100, 1000, 100
INITIAL_EVENTS, ROUND_EVENTS, ROUND_COUNT, RECORD_BATCH_ROWS = 1_000_000, 250_000, 20, 16_384

JOIN_BIDS = ("innerJoin: {right_input: auctions, left_key: auction, right_key: id, "
             "where: left.time >= right.time && left.time <= right.expires, right_selections: [%s]}")
JOIN_BIDS_SQL = "bids b JOIN auctions a ON b.auction = a.id AND b.time BETWEEN a.time AND a.expires"
# Each query's target in events a second, its pipeline, and the same in SQL.
QUERIES = {
    "q3": (1_600_000, "auctions", [
        "filter: category == 10",
        "innerJoin: {right_input: persons, left_key: seller, right_key: id, left_selections: [id], right_selections: [name, city, state]}",
        'filter: state in ["OR", "ID", "CA"]',
    ], ("SELECT a.id, name, city, state FROM auctions a JOIN persons p ON seller = p.id "
        "WHERE category = 10 AND state IN ('OR', 'ID', 'CA') ORDER BY a.id")),
    "q4": (1_000_000, "bids", [
        JOIN_BIDS % "category",
        "aggregate: {group_by: [auction, category], aggregations: {final: max(price)}}",
        "aggregate: {group_by: [category], aggregations: {average: mean(final)}}",
    ], (f"SELECT category, avg(final) AS average FROM (SELECT category, max(price) AS final FROM {JOIN_BIDS_SQL} GROUP BY a.id, category) "
        "GROUP BY category ORDER BY category")),
    "q7": (800_000, "bids", [
        "window: {partition_by: ['int(int(time) / 10)'], order_by: [{desc: price}], selections: {position: rank()}}",
        "filter: position == 1",
        "select: {selections: [id, auction, bidder, price, time]}",
    ], ("SELECT id, auction, bidder, price, time FROM bids "
        "QUALIFY price = max(price) OVER (PARTITION BY epoch_ms(time) // 10000) ORDER BY id")),
    "q9": (230_000, "bids", [
        JOIN_BIDS % "item, description, initial_bid, reserve, expires, seller, category",
        "window: {partition_by: [auction], order_by: [{desc: price}, time], selections: {position: rowNumber()}}",
        "filter: position == 1",
        "dropFields: [position, channel, url]",
    ], ("SELECT b.* EXCLUDE (channel, url), item, description, initial_bid, reserve, expires, seller, category "
        f"FROM {JOIN_BIDS_SQL} QUALIFY row_number() OVER (PARTITION BY auction ORDER BY price DESC, b.time, b.id) = 1 ORDER BY b.id")),
}


def list_events(first_event: int, event_count: int, offset: int, per_epoch: int) -> tuple[Ints, Ints]:
    """Return the ids and the event numbers of one kind of event, which has per_epoch events from offset in each epoch."""
    ids = np.arange(first_event // EPOCH_EVENTS * per_epoch, (first_event + event_count) // EPOCH_EVENTS * per_epoch)
    return ids, ids // per_epoch * EPOCH_EVENTS + offset + ids % per_epoch


def choose_recent(random: Random, latest: Ints, window: int, hot_share: float) -> Ints:
    """Return one of the last window ids, or an id that is hot for a while. A few are ids that do not exist yet."""
    recent = np.maximum(latest - random.integers(-10, window, len(latest)), 0)
    return np.where(random.random(len(latest)) < hot_share, latest // HOT_STRIDE * HOT_STRIDE, recent)


def draw_prices(random: Random, row_count: int) -> Ints:
    return np.round(10 ** (random.random(row_count) * 6) * 100).astype(np.int64)


def make_persons(random: Random, event_count: int, first_event: int = 0) -> pl.DataFrame:
    ids, events = list_events(first_event, event_count, 0, 1)
    return pl.DataFrame({
        "id": ids, "name": phrases(random, len(ids), 2), "email": labels("user", random.integers(0, 10**7, len(ids))) + "@example.com",
        "credit_card": labels("card ", random.integers(0, 10**16, len(ids)), 16),
        "city": choice(random, len(ids), ["Phoenix", "Los Angeles", "San Francisco", "Boise", "Portland", "Bend", "Redmond", "Seattle"]),
        "state": choice(random, len(ids), ["AZ", "CA", "ID", "OR", "WA", "WY"]), "time": times(millis=events // EVENTS_PER_MILLISECOND),
    })


def make_auctions(random: Random, event_count: int, first_event: int = 0) -> pl.DataFrame:
    ids, events = list_events(first_event, event_count, 1, EPOCH_AUCTIONS)
    millis, initial_bid = events // EVENTS_PER_MILLISECOND, draw_prices(random, len(ids))
    mean_millis = OPEN_AUCTIONS * EPOCH_EVENTS // EPOCH_AUCTIONS // EVENTS_PER_MILLISECOND
    return pl.DataFrame({
        "id": ids, "item": phrases(random, len(ids), 2), "description": phrases(random, len(ids), 8), "initial_bid": initial_bid,
        "reserve": initial_bid + draw_prices(random, len(ids)), "time": times(millis=millis),
        "expires": times(millis=millis + random.integers(1, 2 * mean_millis, len(ids))),
        "seller": choose_recent(random, events // EPOCH_EVENTS, ACTIVE_PERSONS, 0.75), "category": random.integers(10, 15, len(ids)),
    })


def make_bids(random: Random, event_count: int, first_event: int = 0) -> pl.DataFrame:
    ids, events = list_events(first_event, event_count, 1 + EPOCH_AUCTIONS, EPOCH_BIDS)
    epochs = events // EPOCH_EVENTS
    return pl.DataFrame({
        "id": ids, "auction": choose_recent(random, (epochs + 1) * EPOCH_AUCTIONS - 1, OPEN_AUCTIONS, 0.5),
        "bidder": choose_recent(random, epochs, ACTIVE_PERSONS, 0.75), "price": draw_prices(random, len(ids)),
        "channel": choice(random, len(ids), ["search", "social", "mail", "direct"]),
        "url": labels("https://example.com/item.htm?channel=", random.integers(0, 10_000, len(ids))),
        "time": times(millis=events // EVENTS_PER_MILLISECOND),
    })


GENERATORS = {"persons": make_persons, "auctions": make_auctions, "bids": make_bids}


def make_rounds(first_event: int, round_events: int) -> list[tuple[str, pl.DataFrame]]:
    """Return the writes that follow the first deploy: one for each stream in each round."""
    random = np.random.default_rng(first_event)
    return [(stream, make(random, round_events, first_event + index * round_events))
            for index in range(ROUND_COUNT) for stream, make in GENERATORS.items()]


def encode_rows(rows: pl.DataFrame) -> bytes:
    body, table = io.BytesIO(), rows.to_arrow(compat_level=pl.CompatLevel.oldest())
    with pa.ipc.new_file(body, table.schema) as writer:
        writer.write_table(table, max_chunksize=RECORD_BATCH_ROWS)
    return body.getvalue()


def check_answer(trial: Trial, writes: list[tuple[str, pl.DataFrame]]) -> None:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        for name, source in trial.case.sources.items():
            database.register(name, pl.concat([source.frame(), *(rows for stream, rows in writes if stream == name)]))
        compare.same(answer(trial, "out"), database.execute(QUERIES[trial.case.name][3]).pl(), f"{trial.case.name} against DuckDB")


def measure_rate(trial: Trial) -> Iterator[dict[str, str]]:
    round_events = trial.case.options["round_events"]
    writes = make_rounds(trial.case.sources["bids"].count, round_events)
    bodies = [(stream, encode_rows(rows)) for stream, rows in writes]
    seconds = []
    with start_service(trial) as service:
        first_metrics = service.read_metrics()
        for stream, body in bodies:
            start = time.perf_counter()
            service.patch_stream(stream, body, "arrow")
            seconds.append(time.perf_counter() - start)
        metrics = service.read_metrics()
    check_answer(trial, writes)
    names = (f'edk_stream_{action}_total{{stream="Pipeline.out"}}' for action in ("rebuilds", "updates"))
    rebuild_count, update_count = (metrics.get(name, 0) - first_metrics.get(name, 0) for name in names)
    rate, target = ROUND_COUNT * round_events / sum(seconds), QUERIES[trial.case.name][0]
    yield {
        "Query": trial.case.name, "Events a second": f"{rate:,.0f}", "Target": f"{target:,}", "Met": "yes" if rate >= target else "NO",
        "Median write of bids": duration(statistics.median(seconds[2::3])),
        "Rebuilds": f"{rebuild_count:.0f} of {rebuild_count + update_count:.0f}", "Answers": "equal",
    }


def cases(scale: float) -> Iterator[Case]:
    def scale_events(event_count: int) -> int:
        return max(round(event_count * scale / EPOCH_EVENTS), 4) * EPOCH_EVENTS

    sources = {stream: Source(make, scale_events(INITIAL_EVENTS), "parquet", "id") for stream, make in GENERATORS.items()}
    for name, (_, stream, stages, _) in QUERIES.items():
        pipeline = f"out:\n  from: {stream}\n  stages:\n" + "".join(f"    - {stage}\n" for stage in stages)
        yield Case(name, sources, pipeline, measure=measure_rate, options={"round_events": scale_events(ROUND_EVENTS)})
