"""The 22 TPC-H queries as SQL pipelines: the time to update each after 0.1% of the orders change, against a rebuild.

A change replaces every field but the key in scattered orders and in all their lines, as one write to each table. Both
times are those of the pipeline's task, so they leave out storing the sources. The first update may build indexes.
"""

import json
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import duckdb
import numpy as np
import polars as pl

import compare
from case import Case
from harness import Failure, Trial
from measure import answer, duration, figure, store_sources
from suites.tpch import make_sources, read_queries

CHANGED_SHARE, TARGET_SPEED, TARGET_COUNT = 0.001, 10, 15
KEYS = {"orders": ["o_orderkey"], "lineitem": ["l_orderkey", "l_linenumber"]}


def write_changes(trial: Trial, database: duckdb.DuckDBPyConnection) -> None:
    """Write each round's patches, and leave database with the rows that they lead to."""
    tables = {name: pl.read_parquet(trial.folder / source.path(name)) for name, source in trial.case.sources.items()}
    random, order_keys = np.random.default_rng(0), tables["orders"]["o_orderkey"]
    for index in range(trial.options.runs + 1):
        changed = random.choice(order_keys.to_numpy(), max(round(CHANGED_SHARE * len(order_keys)), 1), replace=False)
        for name, key in KEYS.items():
            table = tables[name]
            keys = table.select(key).filter(pl.col(key[0]).is_in(changed))
            patch = table[random.integers(0, len(table), len(keys))].with_columns(keys)
            patch.write_parquet(trial.work / f"{name}-{index}.parquet")
            tables[name] = pl.concat([table.filter(~pl.col(key[0]).is_in(changed)), patch])
    for name, table in tables.items():
        database.register(name, table)


def run_task(trial: Trial, *args: str) -> dict[str, Any]:
    """Run a command, and return the task of the pipeline."""
    result = subprocess.run(trial.command(*args, "--json"), cwd=trial.folder, capture_output=True, text=True, check=False)
    if result.returncode:
        raise Failure(result.stdout[-2000:] + result.stderr[-2000:])
    task: dict[str, Any] = next(task for task in json.loads(result.stdout)["streams"] if task["stream"] == "Pipeline.out")
    return task


def time_rebuild(trial: Trial, sql: str) -> float:
    shutil.copy(trial.file("sources"), trial.file())
    (trial.folder / "template.yaml").write_text(replace(trial.case, pipelines=f"out: {json.dumps({'sql': sql})}").template())
    return float(run_task(trial, "template", "deploy", "-y")["duration_ns"]) / 1e9


def measure_updates(trial: Trial) -> Iterator[dict[str, str]]:
    store_sources(trial)
    fast_count = 0
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        write_changes(trial, database)
        for name, sql in read_queries().items():
            rebuild = time_rebuild(trial, sql)
            rounds = [[run_task(trial, "stream", "patch", table, "--file", f"work/{table}-{index}.parquet") for table in KEYS]
                      for index in range(trial.options.runs + 1)]
            compare.same(answer(trial, "out"), database.execute(sql).pl(), f"{name} against DuckDB")
            first, *others = (sum(task["duration_ns"] for task in tasks) / 1e9 for tasks in rounds)
            actions = [task["action"] for tasks in rounds for task in tasks if task["action"] != "reused"]
            update = statistics.median(others)
            fast_count += not actions or update * TARGET_SPEED <= rebuild
            yield {
                "Query": name, "Rebuild": duration(rebuild), "First update": duration(first), "Update": duration(update),
                "Speed": f"{rebuild / update:.1f}x" if actions else "reads neither table",
                "Rebuilds": f"{actions.count('rebuilt')} of {len(actions)}", "Answers": "equal",
            }
    yield figure(f"Queries that update {TARGET_SPEED} times faster, or need no update", "update", "rebuild", fast_count, "", least=TARGET_COUNT)


def cases(scale: float) -> Iterator[Case]:
    yield Case("pipelines", make_sources(scale), measure=measure_updates)
