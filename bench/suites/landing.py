"""A landing directory of 10,000 files, to which one more is added, in each mode."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from case import Case
from harness import Failure, Trial
from measure import duration, figure

ROWS_PER_FILE = 20
ADDED_FILE_COUNT = 50


def write_file(directory: Path, index: int) -> None:
    ids = range(index * ROWS_PER_FILE, (index + 1) * ROWS_PER_FILE)
    (directory / f"{index:06}.csv").write_text("id,amount\n" + "".join(f"{row_id},{row_id * 7919 % 1000}\n" for row_id in ids))


def measure_additions(trial: Trial, file_count: int) -> tuple[float, float]:
    """Return the mean stored bytes and the median seconds of a deploy that adds one file to file_count."""
    name = f"files-{file_count}"
    directory = trial.work / name
    directory.mkdir()
    source = {"file": f"{name}/*.csv", "key": "id", "mode": trial.case.name}
    (trial.work / f"{name}.yaml").write_text(json.dumps({"sources": {"t": source}}))
    deploy = ("template", "deploy", "-c", "-t", f"work/{name}.yaml")
    for index in range(file_count):
        write_file(directory, index)
    time.sleep(0.05)  # a file's timestamps are trusted only once the clock has advanced
    initial_size = trial.edk(*deploy, workspace=name).size
    samples = []
    for index in range(file_count, file_count + ADDED_FILE_COUNT):
        write_file(directory, index)
        time.sleep(0.05)
        samples.append(trial.edk(*deploy, workspace=name))
    output = subprocess.check_output(trial.command("stream", "get", "t", "--format", "jsonl", workspace=name), cwd=trial.folder)
    if len(output.splitlines()) != (file_count + ADDED_FILE_COUNT) * ROWS_PER_FILE:
        raise Failure("the stream does not have one row for each line")
    return (samples[-1].size - initial_size) / ADDED_FILE_COUNT, sorted(sample.seconds for sample in samples)[ADDED_FILE_COUNT // 2]


def measure_mode(trial: Trial) -> Iterator[dict[str, str]]:
    file_count = trial.case.options["file_count"]
    small_size, _ = measure_additions(trial, 10)
    size, seconds = measure_additions(trial, file_count)
    yield figure(
        f"{trial.case.name}: stored bytes for one more file, with {file_count:,} files against 10",
        f"{size / 1e3:.1f} KB in {duration(seconds)}",
        f"{small_size / 1e3:.1f} KB",
        size / small_size,
        most=2,
    )


def cases(scale: float) -> Iterator[Case]:
    for mode in ("replace", "append", "merge"):
        yield Case(mode, {}, measure=measure_mode, options={"file_count": max(round(10_000 * scale), 20)})
