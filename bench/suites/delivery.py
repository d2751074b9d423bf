"""The enrich job's result, delivered to the PostgreSQL database that EDK_TEST_POSTGRES names."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count

import polars as pl

from case import Case
from harness import Failure, Sample, Trial
from measure import duration, figure, slowdown
from suites.jobs import enrich

Row = dict[str, str]
CHANGED_ROW_COUNT = 1000


def run_psql(trial: Trial, *commands: str) -> Sample:
    program, dsn = shutil.which("psql"), os.environ.get("EDK_TEST_POSTGRES")
    if not program or not dsn:
        raise Failure("this suite needs psql and EDK_TEST_POSTGRES; run it under .ci/run")
    return trial.launch(program, dsn, "-qX", "-v", "ON_ERROR_STOP=1", *(f"--command={command}" for command in commands))


def write_template(trial: Trial, table: str) -> str:
    sink = f"sinks:\n  out: {{from: lines, postgres: {{dsn: '${{env.EDK_TEST_POSTGRES}}', table: {table}}}}}\n"
    (trial.folder / "sink.yaml").write_text(trial.case.template() + sink)
    return "sink.yaml"


def measure_delivery(trial: Trial) -> Iterator[Row]:
    name, seeds = trial.case.name, count()
    deploy = partial(trial.edk, "template", "deploy", "-y", "-t", write_template(trial, "edk_bench_lines"))
    orders = trial.case.sources["orders"].frame()

    def deliver_first() -> Sample:
        run_psql(trial, "drop table if exists edk_bench_lines", "checkpoint")
        return deploy()

    def copy_with_psql() -> Sample:
        run_psql(trial, "drop table if exists edk_bench_copy", "create table edk_bench_copy (like edk_bench_lines)", "checkpoint")
        return run_psql(trial, r"\copy edk_bench_copy from work/lines.csv csv header")

    def patch_orders() -> Sample:
        seed = next(seeds)
        rows = orders.sample(min(CHANGED_ROW_COUNT, orders.height // 20), seed=seed).with_columns(quantity=pl.lit(10 + seed))
        rows.write_csv(trial.work / "patch.csv")
        return trial.edk("stream", "patch", "orders", "--file", "work/patch.csv")

    trial.deploy()
    trial.edk("stream", "get", "lines", "-o", "work/lines.csv")
    first, copy = trial.interleave([deliver_first, copy_with_psql])
    yield slowdown(f"{name}: first delivery against psql \\copy", first, copy, most=1.2)
    (whole,) = trial.interleave([partial(deploy, "--adopt")])
    (patch,) = trial.interleave([patch_orders])
    yield figure(
        f"{name}: a patch with its delivery against comparing every row",
        duration(patch.seconds), duration(whole.seconds), whole.seconds / patch.seconds, least=30,
    )
    run_psql(trial, "drop table edk_bench_lines, edk_bench_copy")


def cases(scale: float) -> Iterator[Case]:
    yield replace(enrich(scale), name="postgres", measure=measure_delivery)
