"""Small changes to the enrich job, and reads of a workspace with a long history."""

from dataclasses import replace

import numpy as np
import polars as pl

import compare
import data
from measure import answer, check, duration, figure, slowdown
from suites.jobs import enrich, enrich_polars

# The field that a patch changes in each source, and how.
EDITS = {"orders": pl.col("quantity") + pl.col("turn"), "customers": pl.lit("patch ") + pl.col("turn").cast(pl.String)}
FIELDS = {"orders": "quantity", "customers": "segment"}


class Patcher:
    """Writes one new patch of scattered rows after another."""

    def __init__(self, trial, source, rows):
        self.trial, self.source, self.turn, self.random = trial, source, 0, np.random.default_rng(rows)
        self.frame = trial.case.sources[source].frame()
        self.rows = min(rows, len(self.frame) // 10)

    def write(self):
        self.turn += 1
        picked = self.frame[np.sort(self.random.choice(len(self.frame), self.rows, replace=False))]
        edited = picked.with_columns(turn=pl.lit(self.turn)).with_columns(EDITS[self.source].alias(FIELDS[self.source]))
        data.write(edited.drop("turn"), self.trial.work / "patch.csv", self.trial.case.sources[self.source])

    def apply(self):
        return self.trial.edk("stream", "patch", self.source, "--file", "work/patch.csv")

    def repeat(self, times):
        for _ in range(times):
            self.write()
            self.apply()


def rebuild(source, key):
    """Polars patches the source in its own store, and then builds the results again."""
    def run(**frames):
        rows = frames[source].collect()
        patch = pl.read_csv("work/patch.csv", schema=rows.schema)
        places = rows[key].search_sorted(patch[key])
        rows = rows.with_columns(rows[FIELDS[source]].scatter(places, patch[FIELDS[source]]))
        yield source, rows
        yield from enrich_polars(**frames | {source: rows.lazy()})

    return run


def patch(trial):
    source, rows, least = (trial.case.options[name] for name in ("source", "rows", "least"))
    patcher, fresh = Patcher(trial, source, rows), trial.deploy()
    for kind in trial.peers():
        trial.ask(kind, "prepare")
    own, *others = trial.interleave([patcher.apply, *(lambda k=kind: trial.run(k) for kind in trial.peers())], patcher.write)
    what, growth = f"patch of {patcher.rows:,} {source}", (trial.file().stat().st_size - fresh.size) / patcher.turn
    check(trial)
    for peer in others:
        yield figure(f"{what}, against Polars rebuilding", duration(own.seconds), duration(peer.seconds), peer.seconds / own.seconds, least=least)
    if not others:
        yield {"Figure": what, "Measured": duration(own.seconds)}
    if source == "orders":
        yield figure(f"growth for each {what}", f"{growth / 1e3:.0f} kB", f"{fresh.size / 1e3:.0f} kB", 100 * growth / fresh.size, "%", most=1)


def unchanged(trial):
    trial.deploy()
    sides = [lambda: trial.edk("template", "deploy", "-y"), lambda: trial.launch(trial.bench.edk, "--version")]
    yield slowdown("deploy with nothing changed, against --version", *trial.interleave(sides), most=2)


def tenfold(trial):
    with trial.bench.trial(trial.suite, replace(enrich(trial.options.scale * 10), name="tenfold-large")) as large:
        patchers = [Patcher(t, "orders", min(1000, trial.case.sources["orders"].count // 10)) for t in (large, trial)]
        for patcher in patchers:
            patcher.trial.deploy()
        samples = trial.interleave([p.apply for p in patchers], lambda: [p.write() for p in patchers])
    yield slowdown("patch of orders with ten times the rows", *samples, most=2)


def repeats(trial, count):
    return max(round(count * min(trial.options.scale, 1)), 5)


def aged_read(trial):
    patcher, count = Patcher(trial, "orders", 1000), repeats(trial, 500)
    trial.deploy()
    trial.deploy(workspace="fresh")
    patcher.repeat(count)
    sides = [lambda w=workspace: trial.edk("stream", "get", "lines", "--format", "csv", workspace=w) for workspace in ("bench", "fresh")]
    yield slowdown(f"full read after {count} patches, against a fresh workspace", *trial.interleave(sides), most=1.3)
    updated = [answer(trial, stream) for stream in trial.case.check]
    trial.edk("template", "deploy", "-y", "--full")
    for stream, rows in zip(trial.case.check, updated):
        compare.same(rows, answer(trial, stream), f"{stream} against --full")


def history(trial):
    patcher, key = Patcher(trial, "orders", 100), trial.case.sources["orders"].count // 2
    trial.deploy()
    for count in (1, repeats(trial, 1000) - 2):
        patcher.repeat(count)
        start, get, diff = trial.interleave([lambda: trial.launch(trial.bench.edk, "--version"),
                                             lambda: trial.edk("stream", "get", "lines", "--key", key),
                                             lambda: trial.edk("stream", "diff", "lines", "--format", "jsonl")])
        for what, sample, most in (("get --key", get, 10), (f"diff of {patcher.rows} rows", diff, 50)):
            yield figure(f"{what} at {patcher.turn + 1:,} versions, beyond start-up", duration(sample.seconds),
                         duration(start.seconds), 1000 * (sample.seconds - start.seconds), " ms", most=most)


def cases(scale):
    job = replace(enrich(scale), polars=None, sql=None)
    return [
        *(replace(job, name=f"patch-{source}", stored=True, polars=rebuild(source, job.sources[source].key), measure=patch,
                  options={"source": source, "rows": rows, "least": least})
          for source, rows, least in (("orders", 1000, 50), ("customers", 1000, 50))),
        *(replace(job, name=way.__name__.replace("_", "-"), measure=way) for way in (unchanged, tenfold, aged_read, history)),
    ]
