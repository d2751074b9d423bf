"""Writes to the enrich job through `edk run`, against Polars rebuilding it and PostgreSQL maintaining it with triggers."""

import io
import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import compare
import data
from case import Case
from harness import Failure, Sample, Trial
from measure import answer, check, duration, figure
from service import start_service
from suites.incremental import Patcher, rebuild
from suites.jobs import enrich

Row = dict[str, str]
CLIENT_COUNT = 64
WRITE_COUNT = 10_000  # in each run, at scale 1
UPSERT = """INSERT INTO orders VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (order_id) DO UPDATE
            SET (customer_id, placed, quantity, price, status, note) = ($2, $3, $4, $5, $6, $7)"""
REVENUE_QUERY = """SELECT nullif(country, '') AS country, nullif(segment, '') AS segment, orders, revenue
                   FROM revenue r ORDER BY r.country, r.segment"""


def run_program(*command: str | Path, **options: Any) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if result.returncode:
        raise Failure(f"{command[0]} exited with {result.returncode}:\n{result.stderr[-2000:]}")
    return result.stdout


@contextmanager
def start_postgres(trial: Trial) -> Iterator[str]:
    """Run a server with fsync on, on the same file system as the workspace, and return its DSN."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        raise Failure("this case needs PostgreSQL's initdb on the PATH")
    programs, password = Path(initdb).resolve().parent, secrets.token_hex(16)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory(dir=trial.options.dir) as directory:
        Path(directory, "password").write_text(password)
        user = "postgres" if os.geteuid() == 0 else None  # the server does not run as root
        if user:
            shutil.chown(directory, user)
        run_as_owner = partial(run_program, user=user, cwd=directory)
        run_as_owner(programs / "initdb", "-D", "data", "-U", "bench", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale")
        settings = (f"-c listen_addresses=127.0.0.1 -c port={port} -c unix_socket_directories= -c fsync=on -c synchronous_commit=on "
                    "-c shared_buffers=2GB -c max_wal_size=8GB -c checkpoint_timeout=1h -c maintenance_work_mem=512MB -c work_mem=64MB")
        run_as_owner(programs / "pg_ctl", "-D", "data", "-l", "log", "-w", "start", "-o", settings)
        try:
            yield f"postgres://bench:{password}@127.0.0.1:{port}/postgres?sslmode=disable"
        finally:
            run_as_owner(programs / "pg_ctl", "-D", "data", "-m", "immediate", "stop")


def measure_patch(trial: Trial) -> Iterator[Row]:
    patcher = Patcher(trial, "orders", 1000)
    with start_service(trial) as service:
        for kind in trial.peers():
            trial.ask(kind, "prepare")
        sides = [lambda: service.time_patch("orders", (trial.work / "patch.csv").read_bytes())]
        own, *others = trial.interleave([*sides, *(partial(trial.run, kind) for kind in trial.peers())], patcher.write)
    check(trial)
    name = f"patch of {patcher.rows:,} orders over HTTP"
    for peer in others:
        yield figure(f"{name}, against Polars rebuilding", duration(own.seconds), duration(peer.seconds), peer.seconds / own.seconds, least=150)
    if not others:
        yield {"Figure": name, "Measured": duration(own.seconds)}


class WriteLoad:
    """Single-row writes to orders, of which half update scattered rows and half insert new ones."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self.random, self.run_count = trial, np.random.default_rng(0), 0
        self.orders = trial.case.sources["orders"].frame()
        self.write_count = min(max(round(WRITE_COUNT * trial.options.scale), 10 * CLIENT_COUNT), self.orders.height)
        self.program = trial.work / "writers"
        run_program("go", "build", "-o", self.program, "./bench/writers", cwd=trial.bench.repository)

    def generate_rows(self) -> None:
        self.run_count += 1
        rows = self.orders[self.random.choice(self.orders.height, self.write_count, replace=False)]
        index = pl.int_range(pl.len())
        new_id = self.orders.height + self.run_count * self.write_count + index
        rows = rows.with_columns(order_id=pl.when(index % 2 == 0).then("order_id").otherwise(new_id), quantity=pl.lit(10 + self.run_count))
        data.write(rows, self.trial.work / "writes.csv", self.trial.case.sources["orders"])

    def send_rows(self, *flags: str, token: str = "") -> dict[str, Any]:
        os.sync()
        flags = ("-rows", str(self.trial.work / "writes.csv"), "-clients", str(CLIENT_COUNT), *flags)
        return json.loads(run_program(self.program, *flags, env=os.environ | {"EDK_TOKEN": token}))

    def time_rows(self, *flags: str, token: str = "") -> Sample:
        return Sample(self.send_rows(*flags, token=token)["seconds"])

    def format_rate(self, sample: Sample) -> str:
        return f"{self.write_count / sample.seconds:,.0f} writes/s"


def measure_writes(trial: Trial) -> Iterator[Row]:
    load, name = WriteLoad(trial), f"single-row writes from {CLIENT_COUNT} clients"
    with start_service(trial) as service:
        flags = ("-address", service.address, "-patch", service.format_path("patch", "orders"))
        time_edk = partial(load.time_rows, *flags, token=service.token)
        if trial.options.alone:
            yield {"Figure": name, "Measured": load.format_rate(*trial.interleave([time_edk], load.generate_rows))}
        else:
            with start_postgres(trial) as dsn:
                run_psql = partial(run_program, "psql", dsn, "-qX", "-v", "ON_ERROR_STOP=1", cwd=trial.folder)
                run_psql("-f", Path(__file__).with_suffix(".sql"))
                own, peer = trial.interleave([time_edk, partial(load.time_rows, "-dsn", dsn, "-statement", UPSERT)], load.generate_rows)
                compare.same(answer(trial, "revenue"), pl.read_csv(io.StringIO(run_psql("--csv", "-c", REVENUE_QUERY))), "revenue against PostgreSQL")
            yield figure(f"{name}, against PostgreSQL with triggers", load.format_rate(own), load.format_rate(peer), peer.seconds / own.seconds, least=2)
        load.generate_rows()
        report = load.send_rows(*flags, "-changes", service.format_path("changes", "lines"), token=service.token)
    p50, p99 = np.percentile(report["latencies"], [50, 99])
    yield {"Figure": f"{name}, from write to subscriber", "Rate": load.format_rate(Sample(report["seconds"])), "p50": duration(p50), "p99": duration(p99)}


def cases(scale: float) -> Iterator[Case]:
    job = replace(enrich(scale), polars=None, sql=None)
    yield replace(job, name="patch", stored=True, polars=rebuild("orders", "order_id"), measure=measure_patch)
    yield replace(job, name="writes", measure=measure_writes)
