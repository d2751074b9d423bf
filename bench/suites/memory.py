"""Jobs whose input is ten times --memory, against the same job with no bound. The scale applies to the budget too."""

import hashlib
import subprocess
from functools import partial

import numpy as np
import polars as pl

from case import Source, query
from data import YEAR, labels, money, phrases, times
from harness import Failure
from measure import figure, megabytes, slowdown

ROW_BYTES = 78  # of ledger as CSV


def ledger(r, n):
    return pl.DataFrame({
        "id": labels("t", r.permutation(n), 9),
        "account": r.integers(0, n // 4, n),
        "hot": np.where(r.random(n) < 0.9, 0, r.integers(0, n // 4, n)),  # nine rows in ten have one value
        "time": times(r.integers(0, YEAR, n)),
        "amount": money(r, n, 1000),
        "memo": phrases(r, n, 5),
    })


def accounts(r, n):
    return pl.DataFrame({"number": r.permutation(n), "opened": times(r.integers(0, YEAR, n)), "holder": phrases(r, n, 3)})


GROUPED = {  # each runs by account, and by the hot key
    "join": "leftJoin: {right_input: accounts, left_key: BY}",
    "asOfJoin": "asOfJoin: {right_input: accounts, left_key: BY, right_key: number, left_time: time, right_time: opened}",
    "aggregate": "aggregate: {group_by: [BY], aggregations: {total: sum(amount), middle: median(amount), latest: 'argMax(memo, time)'}}",
    "window": "window: {partition_by: [BY], order_by: [time], selections: {balance: cumSum(amount)}}",
}
WORK = {"ingest": "limit: 1", "sort": "sort: [amount]"} | {
    name + suffix: stage.replace("BY", by) for name, stage in GROUPED.items() for suffix, by in (("", "account"), ("-hot", "hot"))
}


def digest(trial, stream, workspace):
    with subprocess.Popen(trial.command("stream", "get", stream, workspace=workspace), cwd=trial.folder, stdout=subprocess.PIPE) as get:
        found = hashlib.file_digest(get.stdout, "sha256").digest()
    if get.returncode:
        raise Failure(f"stream get {stream} failed")
    return found


def bounded(trial):
    name, budget = trial.case.name, trial.case.options["megabytes"]
    limit, ingest = ("--memory", f"{budget}MB"), name.startswith("ingest")
    stream = "ledger" if ingest else "out"
    tight, free = trial.interleave([partial(trial.deploy, *limit), partial(trial.deploy, "--memory", "1TB", workspace="free")])
    if digest(trial, stream, "bench") != digest(trial, stream, "free"):
        raise Failure("--memory changed the output")
    peaks = {name: tight} | ({f"{name}, stream get": trial.edk("stream", "get", stream, *limit)} if ingest else {})
    yield slowdown(f"{name}: time against no bound, same bytes", tight, free, most=3)
    for what, sample in peaks.items():
        yield figure(f"{what}: peak against the budget", f"{megabytes(sample.peak)} MB", f"{budget} MB", sample.peak / (budget * 1e6), most=2)


def cases(scale):
    for budget in (96, 512):
        rows = 10 * budget * 1e6 * scale / ROW_BYTES
        for name, stage in WORK.items():
            sources = {"ledger": Source(ledger, rows, key="id")}
            if "accounts" in stage:
                sources["accounts"] = Source(accounts, rows / 4, key="number")
            yield query(f"{name}-{budget}", sources, stage, measure=bounded, options={"megabytes": max(round(budget * scale), 1)})
