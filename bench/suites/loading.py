"""The enrich job from a landing directory or PostgreSQL to a PostgreSQL table. EDK_TEST_POSTGRES names the database."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import polars as pl

import data
from case import Case
from harness import Failure, Sample, Trial
from measure import duration, figure, slowdown
from suites.jobs import enrich

CHANGED_ROWS = 1000
SCHEMA = "edk_bench"
DSN = "${env.EDK_TEST_POSTGRES}"
ORDER_COLUMNS = "order_id bigint, customer_id text, placed timestamptz, quantity bigint, price numeric(10,2), status text, note text"
QUERY = {"dsn": DSN, "query": f"select * from {SCHEMA}.orders"}
SOURCES: dict[str, dict[str, object]] = {
    "file": {"file": "landing/*.csv", "key": "order_id", "mode": "merge"},
    "cursor": {"postgres": QUERY, "key": "order_id", "mode": "merge", "cursor": {"field": "placed"}},
    "replication": {"postgres": {"dsn": DSN, "table": f"{SCHEMA}.orders", "replication": True}},
    "query": {"postgres": QUERY, "key": "order_id"},
}


def build_psql_command(*statements: str) -> list[str]:
    psql, dsn = shutil.which("psql"), os.environ.get("EDK_TEST_POSTGRES")
    if not psql or not dsn:
        raise Failure("this suite needs psql and EDK_TEST_POSTGRES; run it under .ci/run")
    return [psql, dsn, "-XqAt", "-v", "ON_ERROR_STOP=1", *(f"--command={statement}" for statement in statements)]


def run_sql(*statements: str) -> str:
    result = subprocess.run(build_psql_command(*statements), capture_output=True, text=True, check=False)
    if result.returncode:
        raise Failure(result.stderr)
    return result.stdout.strip()


def delete_workspace(trial: Trial) -> None:
    """Delete the workspace through edk, which drops its slot."""
    if trial.file().exists():
        trial.launch(trial.bench.edk, "workspace", "delete", "bench", "-y", "--root", "work")


@contextmanager
def create_orders_table(trial: Trial) -> Iterator[None]:
    run_sql(f"DROP SCHEMA IF EXISTS {SCHEMA} CASCADE", f"CREATE SCHEMA {SCHEMA}", f"CREATE TABLE {SCHEMA}.orders ({ORDER_COLUMNS})",
            rf"\copy {SCHEMA}.orders FROM '{trial.folder / 'orders.csv'}' CSV HEADER", f"ALTER TABLE {SCHEMA}.orders ADD PRIMARY KEY (order_id)",
            f"CREATE INDEX ON {SCHEMA}.orders (placed)", f"VACUUM ANALYZE {SCHEMA}.orders")
    try:
        yield
    finally:
        delete_workspace(trial)
        run_sql(f"DROP SCHEMA {SCHEMA} CASCADE")


def write_template(trial: Trial, orders: dict[str, object], has_pipelines: bool = True, has_sink: bool = True) -> None:
    text = f"sources:\n  orders: {json.dumps(orders)}\n"
    if has_pipelines:
        text += "  customers: {file: ../customers.csv, key: customer_id}\npipelines:" + trial.case.template().partition("pipelines:")[2]
    if has_sink:
        text += f"sinks:\n  out: {json.dumps({'from': 'lines', 'postgres': {'dsn': DSN, 'table': f'{SCHEMA}.lines'}})}\n"
    (trial.work / "template.yaml").write_text(text)


def deploy(trial: Trial) -> Sample:
    return trial.edk("template", "deploy", "-yc", "-t", "work/template.yaml")


def deploy_from_scratch(trial: Trial) -> Sample:
    delete_workspace(trial)
    run_sql(f"DROP TABLE IF EXISTS {SCHEMA}.lines", "CHECKPOINT")
    return deploy(trial)


class OrderUpdater:
    """Changes scattered orders in the table, and writes them to a new landing file."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self.source = trial, trial.case.sources["orders"]
        self.frame, self.random, self.turn = self.source.frame(), np.random.default_rng(1), 0
        (trial.work / "landing").mkdir()
        (trial.work / "landing" / "0000.csv").symlink_to((trial.folder / "orders.csv").resolve())

    def update(self) -> None:
        self.turn += 1
        indexes = np.sort(self.random.choice(len(self.frame), min(CHANGED_ROWS, len(self.frame) // 20), replace=False))
        rows = self.frame[indexes].with_columns(quantity=pl.lit(10 + self.turn, pl.Int64))
        data.write(rows, self.trial.work / "landing" / f"{self.turn:04}.csv", self.source)
        run_sql(f"UPDATE {SCHEMA}.orders SET quantity = {10 + self.turn}, placed = clock_timestamp() + interval '100 years' "
                f"WHERE order_id IN ({', '.join(map(str, rows['order_id']))})")


def time_changes(trial: Trial, connector: str) -> tuple[Sample, Sample]:
    """Return the samples of an incremental deploy and of a full one."""
    with create_orders_table(trial):
        updater = OrderUpdater(trial)
        write_template(trial, SOURCES[connector])
        [full] = trial.interleave([lambda: deploy_from_scratch(trial)])
        # Reach the steady state, in which the slot has passed the WAL of the full delivery and autovacuum is idle.
        for _ in range(3):
            run_sql(f"VACUUM ANALYZE {SCHEMA}.lines", "CHECKPOINT")
            updater.update()
            deploy(trial)
        [incremental] = trial.interleave([lambda: deploy(trial)], updater.update)
        totals = [run_sql(f"SELECT count(*), sum(order_id * quantity) FROM {SCHEMA}.{table}") for table in ("orders", "lines")]
        if totals[0] != totals[1]:
            raise Failure(f"the source has the totals {totals[0]}, but the sink {totals[1]}")
    return incremental, full


def measure_changes(trial: Trial) -> Iterator[dict[str, str]]:
    connector = trial.case.name
    incremental, full = time_changes(trial, connector)
    what = f"{CHANGED_ROWS:,} changed rows by {connector}"
    yield figure(f"{what}, against a full reload and delivery", duration(incremental.seconds), duration(full.seconds),
                 full.seconds / incremental.seconds, least=30)
    with trial.bench.trial(trial.suite, replace(enrich(trial.options.scale / 10), name=f"{connector}-small")) as small:
        yield slowdown(f"{what}, against a tenth of the stored rows", incremental, time_changes(small, connector)[0], most=1.5)


def measure_initial_load(trial: Trial) -> Iterator[dict[str, str]]:
    copy = build_psql_command(rf"\copy {SCHEMA}.orders TO 'work/orders.csv' CSV")
    with create_orders_table(trial):
        for connector in ("query", "cursor", "replication"):
            write_template(trial, SOURCES[connector], has_pipelines=False, has_sink=False)
            own, psql = trial.interleave([lambda: deploy_from_scratch(trial), lambda: trial.launch(*copy)])
            yield slowdown(f"initial load by {connector}, against psql \\copy", own, psql, most=1.2)


def measure_full_delivery(trial: Trial) -> Iterator[dict[str, str]]:
    orders: dict[str, object] = {"file": "../orders.csv", "key": "order_id"}

    def deliver() -> Sample:
        write_template(trial, orders, has_sink=False)
        deploy_from_scratch(trial)
        write_template(trial, orders)
        return deploy(trial)

    def copy() -> Sample:
        trial.edk("stream", "get", "lines", "-o", "work/lines.csv")
        run_sql(f"DROP TABLE IF EXISTS {SCHEMA}.copied", f"CREATE TABLE {SCHEMA}.copied (LIKE {SCHEMA}.lines INCLUDING INDEXES)", "CHECKPOINT")
        return trial.launch(*build_psql_command(rf"\copy {SCHEMA}.copied FROM 'work/lines.csv' CSV HEADER"))

    with create_orders_table(trial):
        own, psql = trial.interleave([deliver, copy])
        yield slowdown("full delivery, against psql \\copy into a table with the same indexes", own, psql, most=1.2)


def cases(scale: float) -> list[Case]:
    job = replace(enrich(scale), polars=None, sql=None)
    return [
        *(replace(job, name=connector, measure=measure_changes) for connector in ("file", "cursor", "replication")),
        replace(job, name="initial-load", measure=measure_initial_load),
        replace(job, name="full-delivery", measure=measure_full_delivery),
    ]
