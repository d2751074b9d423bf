"""What a version costs among many unchanged streams, and what a push or pull of one patch moves."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import replace

from case import Case
from harness import Sample, Trial
from measure import duration, figure
from suites.incremental import Patcher
from suites.jobs import enrich

PATCH_COUNT = 10


def measure_pack_bytes(trial: Trial, workspace: str) -> int:
    """Return the size of the packs. The file's size would hide the writes that reuse free pages."""
    command = trial.command("workspace", "verify", "--json", workspace=workspace)
    return int(json.loads(subprocess.check_output(command, cwd=trial.folder, stderr=subprocess.DEVNULL))["bytes"])


def measure_patches(trial: Trial, stream_count: int) -> tuple[float, float]:
    """Return the mean pack bytes and the median seconds of a one-row patch among stream_count sources."""
    name = f"streams-{stream_count}"
    sources = {f"s{index}": {"key": "id", "value": [{"id": 0, "n": index}]} for index in range(stream_count)}
    (trial.work / f"{name}.yaml").write_text(json.dumps({"sources": sources}, indent=1))
    trial.edk("template", "deploy", "-c", "-t", f"work/{name}.yaml", workspace=name)
    initial_size = measure_pack_bytes(trial, name)
    samples: list[Sample] = []
    for value in range(PATCH_COUNT):
        (trial.work / "row.csv").write_text(f"id,n\n1,{value}\n")
        samples.append(trial.edk("stream", "patch", "s0", "--file", "work/row.csv", workspace=name))
    return (measure_pack_bytes(trial, name) - initial_size) / PATCH_COUNT, sorted(sample.seconds for sample in samples)[PATCH_COUNT // 2]


def measure_streams(trial: Trial) -> Iterator[dict[str, str]]:
    stream_count = trial.case.options["stream_count"]
    small_size, small_seconds = measure_patches(trial, 5)
    size, seconds = measure_patches(trial, stream_count)
    what = f"a one-row patch among {stream_count:,} streams against 5"
    yield figure(f"pack bytes of {what}", f"{size / 1e3:.1f} KB", f"{small_size / 1e3:.1f} KB", size / small_size, most=2)
    yield figure(f"time of {what}", duration(seconds), duration(small_seconds), seconds / small_seconds, most=2)


def run_transfer(trial: Trial, verb: str, workspace: str, *flags: str) -> dict[str, int]:
    command = trial.command("workspace", verb, "work/remote", "--json", *flags, workspace=workspace)
    return dict(json.loads(subprocess.check_output(command, cwd=trial.folder, stderr=subprocess.DEVNULL)))


def measure_remote(trial: Trial) -> Iterator[dict[str, str]]:
    patcher, initial_size = Patcher(trial, "orders", 1000), trial.deploy().size
    run_transfer(trial, "push", "bench")
    run_transfer(trial, "pull", "copy", "-c")
    reports: dict[str, list[dict[str, int]]] = {"push": [], "pull": []}
    for _ in range(PATCH_COUNT):
        patcher.repeat(1)
        reports["push"].append(run_transfer(trial, "push", "bench"))
        reports["pull"].append(run_transfer(trial, "pull", "copy"))
    trial.edk("workspace", "verify", workspace="copy")
    stored = (trial.file().stat().st_size - initial_size) / PATCH_COUNT
    for verb, results in reports.items():
        moved = sum(result["bytes"] for result in results) / PATCH_COUNT
        measured = f"{moved / 1e3:.0f} KB in at most {max(result['requests'] for result in results)} requests"
        yield figure(f"{verb} after a patch of {patcher.rows:,} orders, against its stored bytes", measured, f"{stored / 1e3:.0f} KB", moved / stored, most=2)


def cases(scale: float) -> Iterator[Case]:
    yield Case("streams", {}, measure=measure_streams, options={"stream_count": max(round(5000 * scale), 50)})
    yield replace(enrich(scale), name="remote", polars=None, sql=None, measure=measure_remote)
