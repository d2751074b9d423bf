"""The two kinds of table row: edk against its peers, and one figure against another."""

from functools import partial

import compare

PEERS = ("Polars", "DuckDB")


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def megabytes(size):
    return f"{size / 1e6:.{0 if size >= 1e7 else 2}f}" if size else "-"


def race(name, own, others, checked):
    """A row for edk's sample and the peers', by name. Speed is the faster peer's time over edk's."""
    def each(part):
        return " / ".join(megabytes(getattr(s, part)) if s else "-" for s in (own, *map(others.get, PEERS)))

    return {
        "Case": name, "edk": duration(own.seconds),
        **{peer: duration(others[peer].seconds) if peer in others else "-" for peer in PEERS},
        "Speed": f"{min(s.seconds for s in others.values()) / own.seconds:.2f}x" if others else "-",
        "Peak MB (edk / Polars / DuckDB)": each("peak"), "Stored MB": each("size"),
        "Answers": "equal" if checked else "not checked",
    }


def figure(what, measured, against, value, unit="x", least=None, most=None):
    """A row for a value that has a target."""
    return {
        "Figure": what, "Measured": measured, "Against": against, "Result": f"{value:.2f}{unit}",
        "Target": f"at least {least:g}{unit}" if least else f"at most {most:g}{unit}",
        "Met": "yes" if (value >= least if least else value <= most) else "NO",
    }


def slowdown(what, sample, base, most):
    return figure(what, duration(sample.seconds), duration(base.seconds), sample.seconds / base.seconds, most=most)


def answer(trial, stream, workspace="bench"):
    path = trial.work / "answer.parquet"
    trial.edk("stream", "get", stream, "-o", path, workspace=workspace)
    return compare.read(path)


def check(trial):
    for stream in trial.case.check if trial.peers() else ():
        got = answer(trial, stream)
        for kind in trial.peers():
            compare.same(got, trial.ask(kind, "answer", stream), f"{stream} against {kind.__name__}")


def store_sources(trial):
    (trial.folder / "sources.yaml").write_text(trial.case.template(pipelines=False))
    trial.deploy("-t", "sources.yaml", workspace="sources")


def versus(trial):
    """Time the case on every side, and check the answers."""
    case, kinds, output = trial.case, trial.peers(), trial.work / f"edk.{trial.case.export}"

    def export():
        output.unlink(missing_ok=True)
        return trial.edk("stream", "get", case.check[0], "--format", case.export, "-o", output)._replace(size=output.stat().st_size)

    if case.export:
        trial.deploy()
    elif case.stored:
        store_sources(trial)
    for kind in kinds:
        trial.ask(kind, "prepare")
    side = export if case.export else partial(trial.deploy, over=case.stored and "sources")
    own, *others = trial.interleave([side, *(partial(trial.run, kind) for kind in kinds)])
    if not case.export:
        check(trial)
    for kind in kinds if case.export else ():
        schema = trial.ask(kind, "answer", case.check[0]).schema
        compare.same(*(compare.conform(compare.read(path), schema) for path in (output, output.with_stem(kind.__name__))),
                     f"the file against {kind.__name__}'s")
    yield race(case.name, own, {kind.__name__: sample for kind, sample in zip(kinds, others)}, bool(kinds))
