"""The 22 TPC-H queries through `edk query`, beside DuckDB in a warm process, each reading its own store.

The tables follow the sizes, keys and distributions of the specification, and `--scale` is its scale factor. The values
are seeded here, not made by dbgen, so the timings are not TPC-H results.
"""

import re
import statistics
import time
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from typing import TypeAlias

import duckdb
import numpy as np
import numpy.typing as npt
import polars as pl

import compare
from case import Case, Source
from data import choice, labels, phrases
from harness import Sample, Trial
from measure import answer, duration, figure, slowdown, store_sources

Ints: TypeAlias = npt.NDArray[np.int64]
Random: TypeAlias = np.random.Generator

ORDERS_AT_SCALE_1 = 1_500_000
ORDERS_PER_CUSTOMER, ORDERS_PER_PART, PARTS_PER_SUPPLIER, SUPPLIERS_PER_PART = 10, 7.5, 20, 4
FIRST_DAY, CURRENT_DAY, LAST_ORDER_DAY = 8035, 9298, 10440  # 1992-01-01, 1995-06-17 and 1998-08-02

REGIONS = ["AFRICA", "AMERICA", "ASIA", "EUROPE", "MIDDLE EAST"]
NATIONS = {
    "ALGERIA": 0, "ARGENTINA": 1, "BRAZIL": 1, "CANADA": 1, "EGYPT": 4, "ETHIOPIA": 0, "FRANCE": 3, "GERMANY": 3, "INDIA": 2,
    "INDONESIA": 2, "IRAN": 4, "IRAQ": 4, "JAPAN": 2, "JORDAN": 4, "KENYA": 0, "MOROCCO": 0, "MOZAMBIQUE": 0, "PERU": 1, "CHINA": 2,
    "ROMANIA": 3, "SAUDI ARABIA": 4, "VIETNAM": 2, "RUSSIA": 3, "UNITED KINGDOM": 3, "UNITED STATES": 1,
}
COLORS = re.findall(r"\w+", """
    almond antique aquamarine azure beige bisque black blanched blue blush brown burlywood burnished chartreuse chiffon chocolate coral
    cornflower cornsilk cream cyan dark deep dim dodger drab firebrick floral forest frosted gainsboro ghost goldenrod green grey honeydew
    hot indian ivory khaki lace lavender lawn lemon light lime linen magenta maroon medium metallic midnight mint misty moccasin navajo navy
    olive orange orchid pale papaya peach peru pink plum powder puff purple red rose rosy royal saddle salmon sandy seashell sienna sky slate
    smoke snow spring steel tan thistle tomato turquoise violet wheat white yellow""")
COMMENT_WORDS = re.findall(r"\w+", """
    packages requests accounts deposits foxes ideas theodolites beans instructions dependencies excuses platelets asymptotes courts dolphins
    sleep wake are cajole haggle nag use boost affix detect special pending unusual express furious final ironic even bold silent regular
    carefully quickly slyly blithely""")
TYPES = [" ".join(words) for words in product(
    ["STANDARD", "SMALL", "MEDIUM", "LARGE", "ECONOMY", "PROMO"], ["ANODIZED", "BURNISHED", "PLATED", "POLISHED", "BRUSHED"],
    ["TIN", "NICKEL", "BRASS", "STEEL", "COPPER"])]
CONTAINERS = [" ".join(words) for words in product(["SM", "LG", "MED", "JUMBO", "WRAP"], ["CASE", "BOX", "BAG", "JAR", "PKG", "PACK", "CAN", "DRUM"])]


def to_decimals(cents: Ints) -> pl.Series:
    return (pl.Series(cents) / 100).cast(pl.Decimal(15, 2))


def to_dates(days: Ints) -> pl.Series:
    return pl.Series(days).cast(pl.Date)


def make_text(random: Random, row_count: int, min_length: int, max_length: int) -> pl.Series:
    words = phrases(random, row_count, max_length // 6, COMMENT_WORDS)
    return pl.select(pl.lit(words).str.head(pl.Series(random.integers(min_length, max_length + 1, row_count)))).to_series()


def count_parts(order_count: int) -> int:
    return round(order_count / ORDERS_PER_PART)


def count_suppliers(order_count: int) -> int:
    return max(count_parts(order_count) // PARTS_PER_SUPPLIER, SUPPLIERS_PER_PART)


def get_retail_cents(part: Ints) -> Ints:
    return 90_000 + part // 10 % 20_001 + 100 * (part % 1000)


def get_supplier(part: Ints, index: Ints, supplier_count: int) -> Ints:
    """Return each part's supplier number index. The step is bounded so that a part's suppliers differ at any scale."""
    step = supplier_count // SUPPLIERS_PER_PART
    return (part + index * (step + (part - 1) // supplier_count % max(step // 3, 1))) % supplier_count + 1


def make_company_columns(random: Random, prefix: str, label: str, row_count: int) -> dict[str, pl.Series]:
    """Return the columns that suppliers and customers have in common."""
    nation = random.integers(0, len(NATIONS), row_count)
    phone = labels("", nation + 10)
    for digits in (3, 3, 4):
        phone += labels("-", random.integers(10 ** (digits - 1), 10**digits, row_count))
    return {
        f"{prefix}_name": labels(label, np.arange(1, row_count + 1), 9), f"{prefix}_address": make_text(random, row_count, 10, 40),
        f"{prefix}_nationkey": pl.Series(nation), f"{prefix}_phone": phone,
        f"{prefix}_acctbal": to_decimals(random.integers(-99_999, 1_000_000, row_count)),
    }


@lru_cache(maxsize=1)
def make_orders_and_lines(order_count: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Make both tables at once, since an order's status and price come from its lines."""
    random, index = np.random.default_rng(order_count), np.arange(1, order_count + 1)
    order_key, order_day = index // 8 * 32 + index % 8, random.integers(FIRST_DAY, LAST_ORDER_DAY + 1, order_count)
    line_counts = random.integers(1, 8, order_count)
    order, starts = np.repeat(index - 1, line_counts), np.cumsum(line_counts) - line_counts
    line_count = len(order)

    def draw(low: int, high: int) -> Ints:
        return random.integers(low, high + 1, line_count)

    part, quantity, discount, tax = draw(1, count_parts(order_count)), draw(1, 50), draw(0, 10), draw(0, 8)
    price, ship_day = quantity * get_retail_cents(part), order_day[order] + draw(1, 121)
    receipt_day, is_open = ship_day + draw(1, 30), (ship_day > CURRENT_DAY).astype(np.int64)
    lines = pl.DataFrame({
        "l_orderkey": order_key[order], "l_partkey": part, "l_suppkey": get_supplier(part, draw(0, 3), count_suppliers(order_count)),
        "l_linenumber": np.arange(line_count) - starts[order] + 1, "l_quantity": to_decimals(100 * quantity),
        "l_extendedprice": to_decimals(price), "l_discount": to_decimals(discount), "l_tax": to_decimals(tax),
        "l_returnflag": pl.Series(["R", "A", "N"]).gather(np.where(receipt_day <= CURRENT_DAY, draw(0, 1), 2)),
        "l_linestatus": pl.Series(["F", "O"]).gather(is_open), "l_shipdate": to_dates(ship_day),
        "l_commitdate": to_dates(order_day[order] + draw(30, 90)), "l_receiptdate": to_dates(receipt_day),
        "l_shipinstruct": choice(random, line_count, ["DELIVER IN PERSON", "COLLECT COD", "NONE", "TAKE BACK RETURN"]),
        "l_shipmode": choice(random, line_count, ["REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB"]),
        "l_comment": make_text(random, line_count, 10, 43),
    })
    open_counts = np.add.reduceat(is_open, starts)
    buyer = random.integers(0, order_count // ORDERS_PER_CUSTOMER * 2 // 3, order_count)  # every third customer has no orders
    orders = pl.DataFrame({
        "o_orderkey": order_key, "o_custkey": buyer + buyer // 2 + 1,
        "o_orderstatus": pl.Series(["F", "P", "O"]).gather(np.sign(open_counts) + (open_counts == line_counts)),
        "o_totalprice": to_decimals(np.add.reduceat(price * (100 - discount) * (100 + tax) // 10_000, starts)),
        "o_orderdate": to_dates(order_day),
        "o_orderpriority": choice(random, order_count, ["1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECIFIED", "5-LOW"]),
        "o_clerk": labels("Clerk#", random.integers(1, max(order_count // 1500, 1) + 1, order_count), 9),
        "o_shippriority": np.zeros(order_count, np.int64), "o_comment": make_text(random, order_count, 19, 78),
    })
    return orders, lines


def make_orders(_: Random, order_count: int) -> pl.DataFrame:
    return make_orders_and_lines(order_count)[0]


def make_lineitem(_: Random, order_count: int) -> pl.DataFrame:
    return make_orders_and_lines(order_count)[1]


def make_customer(random: Random, order_count: int) -> pl.DataFrame:
    row_count = order_count // ORDERS_PER_CUSTOMER
    return pl.DataFrame({"c_custkey": np.arange(1, row_count + 1)} | make_company_columns(random, "c", "Customer#", row_count) | {
        "c_mktsegment": choice(random, row_count, ["AUTOMOBILE", "BUILDING", "FURNITURE", "MACHINERY", "HOUSEHOLD"]),
        "c_comment": make_text(random, row_count, 29, 116),
    })


def make_supplier(random: Random, order_count: int) -> pl.DataFrame:
    row_count = count_suppliers(order_count)
    remarks = choice(random, row_count, ["", " Customer final Complaints", " Customer bold Recommends"], [0.999, 0.0005, 0.0005])
    columns = make_company_columns(random, "s", "Supplier#", row_count)
    return pl.DataFrame({"s_suppkey": np.arange(1, row_count + 1)} | columns | {"s_comment": make_text(random, row_count, 25, 100) + remarks})


def make_part(random: Random, order_count: int) -> pl.DataFrame:
    row_count = count_parts(order_count)
    part, manufacturer = np.arange(1, row_count + 1), random.integers(1, 6, row_count)
    return pl.DataFrame({
        "p_partkey": part, "p_name": phrases(random, row_count, 5, COLORS), "p_mfgr": labels("Manufacturer#", manufacturer),
        "p_brand": labels("Brand#", 10 * manufacturer + random.integers(1, 6, row_count)), "p_type": choice(random, row_count, TYPES),
        "p_size": random.integers(1, 51, row_count), "p_container": choice(random, row_count, CONTAINERS),
        "p_retailprice": to_decimals(get_retail_cents(part)), "p_comment": make_text(random, row_count, 5, 22),
    })


def make_partsupp(random: Random, order_count: int) -> pl.DataFrame:
    index = np.arange(SUPPLIERS_PER_PART * count_parts(order_count))
    part = index // SUPPLIERS_PER_PART + 1
    return pl.DataFrame({
        "ps_partkey": part, "ps_suppkey": get_supplier(part, index % SUPPLIERS_PER_PART, count_suppliers(order_count)),
        "ps_availqty": random.integers(1, 10_000, len(index)), "ps_supplycost": to_decimals(random.integers(100, 100_001, len(index))),
        "ps_comment": make_text(random, len(index), 49, 198),
    }).sort("ps_partkey", "ps_suppkey")


def make_nation(random: Random, _: int) -> pl.DataFrame:
    return pl.DataFrame({
        "n_nationkey": np.arange(len(NATIONS)), "n_name": list(NATIONS), "n_regionkey": list(NATIONS.values()),
        "n_comment": make_text(random, len(NATIONS), 31, 114),
    })


def make_region(random: Random, _: int) -> pl.DataFrame:
    return pl.DataFrame({"r_regionkey": np.arange(len(REGIONS)), "r_name": REGIONS, "r_comment": make_text(random, len(REGIONS), 31, 115)})


def make_sources(scale_factor: float) -> dict[str, Source]:
    """Return the eight tables. The row count that each generator takes is that of orders."""
    return {
        name: Source(make, ORDERS_AT_SCALE_1 * scale_factor, "parquet", key) for name, make, key in (
            ("lineitem", make_lineitem, ["l_orderkey", "l_linenumber"]), ("orders", make_orders, ["o_orderkey"]),
            ("customer", make_customer, ["c_custkey"]), ("part", make_part, ["p_partkey"]),
            ("partsupp", make_partsupp, ["ps_partkey", "ps_suppkey"]), ("supplier", make_supplier, ["s_suppkey"]),
            ("nation", make_nation, ["n_nationkey"]), ("region", make_region, ["r_regionkey"]),
        )
    }


def read_queries() -> dict[str, str]:
    """Return the text of q1 to q22, by name."""
    text = Path(__file__).with_suffix(".sql").read_text()
    return dict(re.findall(r"^-- (q\d+)\n(.*?);$", text, re.MULTILINE | re.DOTALL))


def time_duckdb(database: duckdb.DuckDBPyConnection, sql: str) -> Sample:
    start = time.perf_counter()
    database.execute(sql).to_arrow_table()
    return Sample(time.perf_counter() - start)


def measure_queries(trial: Trial) -> Iterator[dict[str, str]]:
    trial.deploy()
    speeds = {}
    with duckdb.connect(trial.work / "store.duckdb", config={"autoinstall_known_extensions": False}) as database:
        database.execute("SET enable_progress_bar = false")
        for name, source in trial.case.sources.items():
            database.execute(f"CREATE TABLE {name} AS FROM read_parquet(?)", [str(trial.folder / source.path(name))])
        database.execute("CHECKPOINT")
        for name, sql in read_queries().items():
            own, peer = trial.interleave([partial(trial.edk, "query", "--format", "csv", sql), partial(time_duckdb, database, sql)])
            answer = trial.work / f"{name}.parquet"
            trial.edk("query", "-o", answer, sql)
            compare.same(compare.read(answer), database.execute(sql).pl(), f"{name} against DuckDB")
            speeds[name] = peer.seconds / own.seconds
            yield {"Query": name, "edk": duration(own.seconds), "DuckDB": duration(peer.seconds), "Speed": f"{speeds[name]:.2f}x", "Answers": "equal"}
    slowest = min(speeds, key=speeds.__getitem__)
    yield figure("Geometric mean", "edk", "DuckDB", statistics.geometric_mean(speeds.values()), least=2)
    yield figure(f"Lowest speed ({slowest})", "edk", "DuckDB", speeds[slowest], least=0.7)


# Each pair is one pipeline as stages and as SQL.
EQUIVALENT_PIPELINES = {
    "aggregate": ("""
        - filter: l_quantity < 40
        - aggregate: {group_by: [l_suppkey], aggregations: {revenue: sum(l_extendedprice * (1 - l_discount)), lines: count()}}""",
        "SELECT l_suppkey, sum(l_extendedprice * (1 - l_discount)) AS revenue, count(*) AS lines FROM lineitem WHERE l_quantity < 40 GROUP BY ALL"),
    "join": ("""
        - innerJoin: {right_input: orders, left_key: l_orderkey, right_key: o_orderkey, right_selections: [o_orderdate, o_custkey]}
        - filter: l_shipmode == "AIR"
        - select: {selections: [l_orderkey, l_linenumber, l_extendedprice, o_orderdate, o_custkey]}""",
        "SELECT l_orderkey, l_linenumber, l_extendedprice, o_orderdate, o_custkey FROM lineitem JOIN orders ON l_orderkey = o_orderkey WHERE l_shipmode = 'AIR'"),
}


def measure_pipelines(trial: Trial) -> Iterator[dict[str, str]]:
    store_sources(trial)
    for name, (stages, sql) in EQUIVALENT_PIPELINES.items():
        definitions = {"sql": f"    sql: {sql}", "stages": f"    from: lineitem\n    stages:{stages}"}
        for language, definition in definitions.items():
            (trial.folder / f"{language}.yaml").write_text(f"{trial.case.template()}pipelines:\n  out:\n{definition}\n")
        as_sql, as_stages = trial.interleave([
            partial(trial.deploy, "-t", f"{language}.yaml", workspace=language, over="sources") for language in definitions])
        compare.same(answer(trial, "out", "sql"), answer(trial, "out", "stages"), f"{name} as SQL against its stages")
        yield slowdown(f"{name}: SQL against stages", as_sql, as_stages, most=1.1)


def cases(scale: float) -> Iterator[Case]:
    yield Case("queries", make_sources(scale), measure=measure_queries)
    sources = make_sources(scale)
    yield Case("pipelines", {name: sources[name] for name in ("lineitem", "orders")}, measure=measure_pipelines)
