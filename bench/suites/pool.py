"""Plans that strain the memory pool rather than one operator: long chains, fan-out, skew and very wide rows."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from case import Case, Source, query
from harness import Failure, Sample, Trial
from measure import figure, megabytes, slowdown
from suites.memory import digest

BUDGET_MB = 96
LIMIT = ("--memory", f"{BUDGET_MB}MB")
Row = dict[str, str]


def make_facts(random: np.random.Generator, row_count: int) -> pl.DataFrame:
    return pl.DataFrame({"id": np.arange(row_count), "ref": random.permutation(row_count), "group": np.arange(row_count) % 300})


def make_lookup(random: np.random.Generator, row_count: int) -> pl.DataFrame:
    return pl.DataFrame({"code": random.permutation(row_count), "next": random.permutation(row_count), "value": random.random(row_count)})


def make_members(random: np.random.Generator, row_count: int) -> pl.DataFrame:
    return pl.DataFrame({"member": np.arange(row_count), "group": np.arange(row_count) % 300, "value": random.random(row_count)})


def make_skewed(random: np.random.Generator, row_count: int) -> pl.DataFrame:
    refs = np.where(random.random(row_count) < 0.95, 0, random.integers(0, 100_000, row_count))
    return pl.DataFrame({"row": np.arange(row_count), "ref": refs, "value": random.random(row_count)}).with_columns(note=pl.format("note {}", "row"))


def make_500_columns(random: np.random.Generator, row_count: int, width: int = 500) -> pl.DataFrame:
    return pl.DataFrame({"id": np.arange(row_count)} | {f"c{i}": random.integers(0, 1000, row_count) for i in range(width - 1)})


def make_5000_columns(random: np.random.Generator, row_count: int) -> pl.DataFrame:
    return make_500_columns(random, row_count, 5000)


def report_peak(name: str, sample: Sample) -> Row:
    return figure(f"{name}: peak against the budget", f"{megabytes(sample.peak)} MB", f"{BUDGET_MB} MB", sample.peak / (BUDGET_MB * 1e6), most=2)


def check_same_output(trial: Trial) -> None:
    if digest(trial, "out", "bench") != digest(trial, "out", "free"):
        raise Failure("--memory changed the output")


def measure_deploy(trial: Trial) -> Iterator[Row]:
    bounded, free = trial.interleave([partial(trial.deploy, *LIMIT), partial(trial.deploy, "--memory", "1TB", workspace="free")])
    check_same_output(trial)
    yield report_peak(trial.case.name, bounded)
    yield slowdown(f"{trial.case.name}: time against no bound, same bytes", bounded, free, most=3)


def measure_patch(trial: Trial) -> Iterator[Row]:
    """Change one member of every group, so that every left row is affected."""
    members = trial.case.sources["members"].frame()
    members.head(300).with_columns(value=pl.col("value") + 1).write_csv(trial.work / "patch.csv")
    patch = ("stream", "patch", "members", "--file", "work/patch.csv")
    trial.deploy(*LIMIT)
    trial.deploy(workspace="free")
    bounded = trial.edk(*patch, *LIMIT)
    trial.edk(*patch, workspace="free")
    check_same_output(trial)
    yield report_peak(trial.case.name, bounded)


def make_chain(join_count: int, row_count: float) -> Case:
    stages = "\n".join(
        f"leftJoin: {{right_input: lookup, left_key: {f'ref{i - 1}' if i else 'ref'}, right_selections: {{ref{i}: next, value{i}: value}}}}"
        for i in range(join_count)
    )
    sources = {"facts": Source(make_facts, row_count, key="id"), "lookup": Source(make_lookup, row_count, key="code")}
    return query(f"chain-{join_count}", sources, stages, measure=measure_deploy)


def make_self_join(width: int, make_rows: Callable[[np.random.Generator, int], pl.DataFrame], row_count: float) -> Case:
    stage = "innerJoin: {right_input: wide, using: [id], right_prefix: r}"
    return query(f"self-join-{width}", {"wide": Source(make_rows, row_count, key="id")}, stage, measure=measure_deploy)


def cases(scale: float) -> Iterator[Case]:
    fan_out = {"facts": Source(make_facts, 30_000 * scale, key="id"), "members": Source(make_members, 30_000, key="member")}
    yield query("fan-out-patch", fan_out, "innerJoin: {right_input: members, using: [group], many: true}", measure=measure_patch)
    yield make_chain(24, 500_000 * scale)
    yield make_chain(32, 200_000 * scale)
    skewed = {"facts": Source(make_facts, 100_000 * scale, key="id"), "skewed": Source(make_skewed, 2e6 * scale, key="row")}
    yield query("skewed-right", skewed, "leftJoin: {right_input: skewed, using: [ref], many: true}", measure=measure_deploy)
    yield query("wide-5000", {"wide": Source(make_5000_columns, 1000 * scale, key="id")}, "limit: 1", measure=measure_deploy)
    yield make_self_join(500, make_500_columns, 1000 * scale)
    yield make_self_join(5000, make_5000_columns, 1000 * scale)
