"""Realistic queries whose answers must be DuckDB's: some of TPC-H, and an analyst's everyday ones."""

from case import Source, query
from suites import jobs, tpch

REVENUE = "sum(l_extendedprice * (1 - l_discount))"

# A name, the sources (the first is `from`), the stages and the SQL.
QUERIES = [
    ("q1", "lineitem", f"""
     filter: l_shipdate <= date("1998-09-02")
     aggregate: {{group_by: [l_returnflag, l_linestatus], aggregations: {{quantity: sum(l_quantity), revenue: {REVENUE}, \
     charge: sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)), discount: mean(l_discount), n: count()}}}}""", f"""
     SELECT l_returnflag, l_linestatus, sum(l_quantity) AS quantity, {REVENUE} AS revenue,
       sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS charge, avg(l_discount) AS discount, count(*) AS n
     FROM lineitem WHERE l_shipdate <= '1998-09-02' GROUP BY ALL ORDER BY 1, 2"""),
    ("q3", "lineitem orders customer", f"""
     filter: l_shipdate > date("1995-03-15")
     innerJoin: {{right_input: orders, left_key: l_orderkey}}
     innerJoin: {{right_input: customer, left_key: o_custkey}}
     filter: c_mktsegment == "BUILDING" && o_orderdate < date("1995-03-15")
     aggregate: {{group_by: [l_orderkey, o_orderdate], aggregations: {{revenue: {REVENUE}}}}}
     sort: [{{desc: revenue}}, o_orderdate]
     limit: 10""", f"""
     SELECT l_orderkey, o_orderdate, {REVENUE} AS revenue
     FROM lineitem JOIN orders ON l_orderkey = o_orderkey JOIN customer ON o_custkey = c_custkey
     WHERE c_mktsegment = 'BUILDING' AND o_orderdate < '1995-03-15' AND l_shipdate > '1995-03-15'
     GROUP BY ALL ORDER BY revenue DESC, o_orderdate, 1 LIMIT 10"""),
    ("q4", "orders lineitem", """
     filter: truncate(o_orderdate, "quarter") == date("1993-07-01")
     semiJoin: {right_input: lineitem, right_key: l_orderkey, where: right.l_commitdate < right.l_receiptdate}
     aggregate: {group_by: [o_orderpriority], aggregations: {n: count()}}""", """
     SELECT o_orderpriority, count(*) AS n FROM orders WHERE o_orderdate >= '1993-07-01' AND o_orderdate < '1993-10-01'
       AND EXISTS (FROM lineitem WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate) GROUP BY ALL ORDER BY 1"""),
    ("q5", "lineitem orders customer supplier nation", f"""
     innerJoin: {{right_input: orders, left_key: l_orderkey}}
     filter: year(o_orderdate) == 1994
     innerJoin: {{right_input: customer, left_key: o_custkey}}
     innerJoin: {{right_input: supplier, left_key: [l_suppkey, c_nationkey], right_key: [s_suppkey, s_nationkey]}}
     filter: inputs.nation[s_nationkey].n_regionkey == 2
     aggregate: {{group_by: {{n_name: 'inputs.nation[s_nationkey].n_name'}}, aggregations: {{revenue: {REVENUE}}}}}
     sort: [{{desc: revenue}}]""", f"""
     SELECT n_name, {REVENUE} AS revenue FROM lineitem, orders, customer, supplier, nation
     WHERE l_orderkey = o_orderkey AND o_custkey = c_custkey AND l_suppkey = s_suppkey AND c_nationkey = s_nationkey
       AND s_nationkey = n_nationkey AND n_regionkey = 2 AND year(o_orderdate) = 1994 GROUP BY ALL ORDER BY 2 DESC"""),
    ("q6", "lineitem", """
     filter: year(l_shipdate) == 1994 && l_discount >= 0.05 && l_discount <= 0.07 && l_quantity < 24
     aggregate: {aggregations: {revenue: sum(l_extendedprice * l_discount)}}""", """
     SELECT sum(l_extendedprice * l_discount) AS revenue FROM lineitem
     WHERE year(l_shipdate) = 1994 AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24"""),
    ("q12", "lineitem orders", """
     filter: l_shipmode in ["MAIL", "SHIP"] && l_shipdate < l_commitdate && l_commitdate < l_receiptdate && year(l_receiptdate) == 1994
     innerJoin: {right_input: orders, left_key: l_orderkey, right_selections: {urgent: 'o_orderpriority in ["1-URGENT", "2-HIGH"]'}}
     aggregate: {group_by: [l_shipmode], aggregations: {high: countIf(urgent), low: 'sum(urgent ? 0 : 1)'}}""", """
     SELECT l_shipmode, countif(o_orderpriority < '3') AS high, countif(o_orderpriority > '3') AS low
     FROM lineitem JOIN orders ON l_orderkey = o_orderkey WHERE l_shipmode IN ('MAIL', 'SHIP') AND l_shipdate < l_commitdate
       AND l_commitdate < l_receiptdate AND year(l_receiptdate) = 1994 GROUP BY ALL ORDER BY 1"""),
    ("q13", "customer orders", """
     leftJoin: {right_input: orders, right_key: o_custkey, many: true, where: '!right.o_comment.matches("special.*requests")'}
     aggregate: {group_by: [c_custkey], aggregations: {c_count: count(o_orderkey)}}
     aggregate: {group_by: [c_count], aggregations: {n: count()}}
     sort: [{desc: n}, {desc: c_count}]""", """
     SELECT c_count, count(*) AS n FROM (SELECT c_custkey, count(o_orderkey) AS c_count FROM customer
       LEFT JOIN orders ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%' GROUP BY ALL)
     GROUP BY ALL ORDER BY 2 DESC, 1 DESC"""),
    ("q14", "lineitem part", f"""
     filter: truncate(l_shipdate, "month") == date("1995-09-01")
     innerJoin: {{right_input: part, left_key: l_partkey}}
     aggregate: {{aggregations: {{promo: '100 * sum(p_type.startsWith("PROMO") ? l_extendedprice * (1 - l_discount) : 0) / {REVENUE}'}}}}""", f"""
     SELECT 100 * {REVENUE} FILTER (p_type LIKE 'PROMO%') / {REVENUE} AS promo
     FROM lineitem JOIN part ON l_partkey = p_partkey WHERE l_shipdate BETWEEN '1995-09-01' AND '1995-09-30'"""),
    ("q18", "lineitem orders customer", """
     aggregate: {group_by: [l_orderkey], aggregations: {quantity: sum(l_quantity)}}
     filter: quantity > 250
     innerJoin: {right_input: orders, right_selections: [o_custkey, o_totalprice]}
     innerJoin: {right_input: customer, left_key: o_custkey, right_selections: [c_name]}
     sort: [{desc: o_totalprice}]
     limit: 100""", """
     SELECT l_orderkey, sum(l_quantity) AS quantity, o_custkey, o_totalprice, c_name
     FROM lineitem JOIN orders ON l_orderkey = o_orderkey JOIN customer ON o_custkey = c_custkey
     GROUP BY ALL HAVING quantity > 250 ORDER BY o_totalprice DESC, 1 LIMIT 100"""),
    ("idle-customers", "customer orders", """
     antiJoin: {right_input: orders, right_key: o_custkey, where: year(right.o_orderdate) == 1996}
     select: {selections: [c_name]}""", """
     SELECT c_name FROM customer ANTI JOIN orders ON c_custkey = o_custkey AND year(o_orderdate) = 1996 ORDER BY c_custkey"""),
    ("top-three", "trades", """
     window: {partition_by: [ticker], order_by: [{desc: size}], selections: {place: denseRank(), share: size * 1.0 / sum(size)}}
     filter: place <= 3""", """
     SELECT *, dense_rank() OVER (PARTITION BY ticker ORDER BY size DESC) AS place, size / sum(size) OVER (PARTITION BY ticker) AS share
     FROM trades QUALIFY place <= 3 ORDER BY time"""),
    ("candles", "trades", """
     aggregate: {group_by: [ticker, {hour: 'truncate(time, "hour")'}], aggregations: {open: first(price), high: max(price), \
     close: 'argMax(price, time)', vwap: sum(price * size) / sum(size), spread: stddev(price), p90: 'quantile(price, 0.9)'}}""", """
     SELECT ticker, date_trunc('hour', time) AS hour, arg_min(price, time) AS open, max(price) AS high, arg_max(price, time) AS close,
       sum(price * size) / sum(size) AS vwap, stddev(price) AS spread, quantile_cont(price, 0.9) AS p90
     FROM trades GROUP BY ALL ORDER BY 1, 2"""),
    ("moving-average", "trades", """
     window: {partition_by: [ticker], order_by: [time], selections: {average: 'rollingMean(price, duration("2h"))', low: 'rollingMin(price, 5)'}}""", """
     SELECT *, avg(price) OVER (w RANGE INTERVAL '7199.999 seconds' PRECEDING) AS average, min(price) OVER (w ROWS 4 PRECEDING) AS low
     FROM trades WINDOW w AS (PARTITION BY ticker ORDER BY time) ORDER BY time"""),
    ("sessions", "visits", """
     window: {partition_by: [visitor], order_by: [time], selections: {session: 'cumSum(diff(time) <= duration("30d") ? 0 : 1)'}}
     aggregate: {group_by: [visitor, session], aggregations: {length: max(time) - min(time), bought: any(kind == "buy"), pages: collect(page)}}
     withFields: {length: length.getSeconds()}""", """
     SELECT visitor, session, epoch(max(time) - min(time)) AS length, bool_or(kind = 'buy') AS bought, list(page ORDER BY place) AS pages
     FROM (SELECT *, sum(opens) OVER (PARTITION BY visitor ORDER BY place) AS session FROM (
       SELECT *, rowid AS place, if(time - lag(time) OVER (PARTITION BY visitor ORDER BY rowid) <= INTERVAL 30 DAY, 0, 1) AS opens FROM visits))
     GROUP BY ALL ORDER BY 1, 2"""),
    ("funnel", "visits", """
     pivot: {group_by: {week: 'date(truncate(time, "week"))'}, name: kind, values: [view, click, cart, buy], aggregation: countDistinct(visitor)}""", """
     FROM (SELECT date_trunc('week', time)::DATE AS week, kind, visitor FROM visits)
     PIVOT (count(DISTINCT visitor) FOR kind IN ('view', 'click', 'cart', 'buy')) ORDER BY week"""),
    ("latest-visit", "visits", """
     distinct: {by: [visitor], order_by: [time], keep: last}""", """
     FROM visits QUALIFY row_number() OVER (PARTITION BY visitor ORDER BY time DESC, rowid DESC) = 1 ORDER BY rowid"""),
]


def cases(scale):
    n = max(round(1000 * scale), 12) * 1200
    tables = tpch.make_sources(n / 6e6) | {"trades": jobs.Ticks(jobs.trades, n), "visits": Source(jobs.visits, n, "jsonl")}
    for name, sources, stages, sql in QUERIES:
        yield query(name, {source: tables[source] for source in sources.split()}, stages, sql=sql)
