"""Template functions against their expansion, hierarchy and rollup against Polars, and exec against its program alone."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

import compare
from case import Case, Source, query
from data import WORDS, category, phrases
from harness import Trial
from measure import answer, slowdown, store_sources

MAX_DEPTH = 8
PROGRAM = """
import io, sys
import polars as pl
rows = pl.read_ipc_stream(sys.stdin.buffer.read())
output = io.BytesIO()
rows.select(score=pl.col("text").str.count_matches("[aeiou]r") * pl.col("x")).write_ipc_stream(output)
sys.stdout.buffer.write(output.getvalue())
"""
EXPANSION = "x > 0 ? sqrt(x) * 2 : x * x"


def make_nodes(random: np.random.Generator, row_count: int) -> pl.DataFrame:
    ids = np.arange(row_count)
    return pl.DataFrame({
        "id": ids, "parent": (ids - 1) // 8, "tag": category(random, row_count, WORDS), "shop": random.integers(0, 1000, row_count),
        "x": random.normal(0, 100, row_count), "text": phrases(random, row_count, 4),
    })


def compute_hierarchy(nodes: pl.LazyFrame) -> pl.LazyFrame:
    rows = nodes.select(level0="id", level1="parent")
    for level in range(1, MAX_DEPTH):
        links = nodes.select(pl.col("id").alias(f"level{level}"), pl.col("parent").alias(f"level{level + 1}"))
        rows = rows.join(links, on=f"level{level}", how="left", maintain_order="left")
    levels = [pl.col(f"level{level}") for level in range(MAX_DEPTH, -1, -1)]
    path = pl.concat_list(pl.when(level >= 0).then(level) for level in levels).list.drop_nulls()
    return rows.select(path=path).with_columns(depth=pl.col("path").list.len().cast(pl.Int64) - 1)


def compute_rollup(nodes: pl.LazyFrame) -> pl.LazyFrame:
    groups = nodes.group_by("tag", "shop").agg(total=pl.col("x").sum()).cache()
    total = pl.col("total").sum()
    levels = [groups, groups.group_by("tag").agg(total), groups.select(total)]
    rows = pl.concat([rows.with_columns(grouping_level=level) for level, rows in enumerate(levels)], how="diagonal")
    return rows.select(pl.col("tag").cast(pl.String), "shop", "grouping_level", "total").sort("tag", "shop")


def measure_function(trial: Trial) -> Iterator[dict[str, str]]:
    declaration = f"functions: {{scale: {{parameters: [x], expression: '{EXPANSION}'}}}}\n"
    (trial.folder / "function.yaml").write_text(trial.case.template().replace(EXPANSION, "scale(x)") + declaration)
    store_sources(trial)
    call, expansion = trial.interleave([partial(trial.deploy, "-t", "function.yaml", workspace="call", over="sources"),
                                        partial(trial.deploy, over="sources")])
    compare.same(answer(trial, "out", "call"), answer(trial, "out"), "against the expansion")
    yield slowdown(f"{trial.case.name}, against its expansion", call, expansion, most=1.1)


def measure_exec(trial: Trial) -> Iterator[dict[str, str]]:
    (trial.folder / "score.py").write_text(PROGRAM)
    trial.case.sources["nodes"].frame().select("text", "x").write_ipc_stream(trial.work / "input.arrows")
    store_sources(trial)
    run_alone = partial(trial.launch, "/bin/sh", "-c", '"$0" score.py < work/input.arrows > work/output.arrows', sys.executable)
    deploy, alone = trial.interleave([partial(trial.deploy, "--allow-exec", over="sources"), run_alone])
    compare.same(answer(trial, "out"), pl.read_ipc_stream(trial.work / "output.arrows"), "against the program")
    yield slowdown(f"{trial.case.name}, against the program alone", deploy, alone, most=1.3)


def cases(scale: float) -> Iterator[Case]:
    for size, row_count in (("small", 1000), ("large", max(2e6 * scale, 1000))):
        sources = {"nodes": Source(make_nodes, row_count, "parquet", "id")}
        yield query(f"hierarchy-{size}", sources, "hierarchy: {parent_key: parent}\nselect: {selections: [path, depth]}", compute_hierarchy, stored=True)
        yield query(f"rollup-{size}", sources, "aggregate: {group_by: [tag, shop], rollup: true, aggregations: {total: sum(x)}}", compute_rollup, stored=True)
        yield replace(query(f"function-{size}", sources, f"select: {{selections: {{y: '{EXPANSION}'}}}}"), measure=measure_function)
        stage = f"exec: {{command: ['{sys.executable}', score.py], input_fields: [text, x], fields: {{score: double}}}}"
        yield replace(query(f"exec-{size}", sources, stage + "\nselect: {selections: [score]}"), measure=measure_exec)
