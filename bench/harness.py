"""Lays out a case's folder, and runs edk and the peers in it."""

import json
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import duckdb
import polars as pl

import data
import peers


class Failure(Exception):
    """A command failed, or answers differ."""


class Sample(NamedTuple):
    seconds: float
    peak: int = 0  # resident bytes
    size: int = 0  # stored bytes

    def then(self, other):
        return Sample(self.seconds + other.seconds, max(self.peak, other.peak), other.size)


class Bench:
    def __init__(self, options, repository):
        self.options, self.repository, self.workers = options, repository, {}

    @cached_property
    def edk(self):
        if self.options.edk:
            return os.path.abspath(shutil.which(self.options.edk) or sys.exit(f"{self.options.edk} is not a program."))
        binary = self.options.dir / "edk"
        go = shutil.which("go") or sys.exit("go is not on the PATH. Install it, or name a binary with --edk.")
        if subprocess.run([go, "build", "-o", binary, "./cmd/edk"], cwd=self.repository).returncode:
            sys.exit("edk did not build.")
        return str(binary)

    @cached_property
    def launcher(self):
        return subprocess.Popen([sys.executable, "-S", Path(__file__).with_name("launch.py")],
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)

    def versions(self):
        own = subprocess.check_output([self.edk, "--version"], text=True).strip()
        return f"{own}, Polars {pl.__version__}, DuckDB {duckdb.__version__}"

    def worker(self, kind):
        if kind not in self.workers:
            self.workers[kind] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        return self.workers[kind]

    def lay_out(self, suite, case):
        """Write the case's template beside links to its data, and return the folder."""
        folder = self.options.dir / f"scale-{self.options.scale:g}" / suite / case.name
        folder.mkdir(parents=True, exist_ok=True)
        for name, source in case.sources.items():
            link, target = folder / source.path(name).removesuffix(f"/*.{source.format}"), data.cached(source, self.options.dir / "data")
            if link.resolve() != target:
                link.unlink(missing_ok=True)
                link.symlink_to(target)
        (folder / "template.yaml").write_text(case.template())
        return folder

    @contextmanager
    def trial(self, suite, case):
        trial = Trial(self, suite, case)
        shutil.rmtree(trial.work, ignore_errors=True)
        trial.work.mkdir()
        try:
            yield trial
        finally:
            if trial.heavy:  # allocators keep what they had, which would count against the next case
                while self.workers:
                    self.workers.popitem()[1].shutdown()
        if not self.options.alone:
            shutil.rmtree(trial.work)


class Trial:
    """One case in its folder. All that the runs write goes under work/."""

    def __init__(self, bench, suite, case):
        self.bench, self.suite, self.case, self.options = bench, suite, case, bench.options
        self.folder = bench.lay_out(suite, case)
        self.work, self.heavy = self.folder / "work", False

    def launch(self, *command):
        errors = self.work / "errors"
        print(json.dumps([list(map(str, command)), str(self.folder), str(errors)]), file=self.bench.launcher.stdin)
        status, seconds, peak = json.loads(self.bench.launcher.stdout.readline())
        if status:
            raise Failure(f"in {self.folder}: {' '.join(map(str, command))}\n{errors.read_text()[:2000]}")
        return Sample(seconds, peak)

    def command(self, *args, workspace="bench"):
        return [self.bench.edk, *map(str, args), "--root", "work", "-w", workspace]

    def file(self, workspace="bench"):
        return self.work / f"{workspace}.db"

    def edk(self, *args, workspace="bench"):
        return self.launch(*self.command(*args, workspace=workspace))._replace(size=self.file(workspace).stat().st_size)

    def deploy(self, *flags, workspace="bench", over=None):
        """Time a deploy into a new workspace, or into a copy of another."""
        self.file(workspace).unlink(missing_ok=True)
        if over:
            shutil.copy(self.file(over), self.file(workspace))
        os.sync()
        return self.edk("template", "deploy", "-yc", *flags, workspace=workspace)

    def peers(self):
        ways = {peers.Polars: self.case.polars, peers.DuckDB: self.case.sql}
        return [kind for kind, way in ways.items() if way is not None and not self.options.alone]

    def ask(self, kind, method, *args):
        which = (kind, self.suite, self.options.scale, self.case.name)
        try:
            return self.bench.worker(kind).submit(peers.serve, self.folder, which, method, *args).result()
        except Exception as error:
            self.heavy = True
            raise Failure(f"{kind.__name__}: {error}") from error

    def run(self, kind):
        sample = Sample(*self.ask(kind, "run"))
        self.heavy |= sample.peak > 300e6
        return sample

    def interleave(self, sides, before=lambda: None):
        """Run each side in turn, once to warm up and then for the record, and return their medians."""
        rounds = []
        for _ in range(self.options.runs + 1):
            before()
            rounds.append([side() for side in sides])
        return [Sample(*map(statistics.median, zip(*samples))) for samples in zip(*rounds[1:])]
