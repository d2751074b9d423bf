"""Polars and DuckDB doing a case's work, each in a warm process whose folder is the case's."""

import importlib
import os
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa


def sync(path):
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


class Peer:
    def __init__(self, case):
        self.case, self.store = case, Path("work", type(self).__name__)
        self.schemas = {name: source.schema for name, source in case.sources.items()}
        self.output = self.store.with_suffix(f".{case.export}")

    def clear(self):
        shutil.rmtree(self.store, ignore_errors=True)
        self.store.mkdir()

    def prepare(self):
        self.clear()
        if self.case.stored or self.case.export:
            self.build(sources=True, results=bool(self.case.export))

    def run(self):
        """Return the seconds, peak resident bytes and stored bytes of one run."""
        self.output.unlink(missing_ok=True)
        if not (self.case.stored or self.case.export):
            self.clear()
        os.sync()
        status = Path("/proc/self/status")
        if status.exists():
            Path("/proc/self/clear_refs").write_text("5")  # restarts the peak
        start = time.perf_counter()
        if self.case.export:
            self.export(self.case.check[0], self.case.export)
            sync(self.output)
        else:
            self.build(sources=not self.case.stored, results=True)
        seconds = time.perf_counter() - start
        peak = int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 if status.exists() else 0
        return seconds, peak, sum(f.stat().st_size for f in ([self.output] if self.case.export else self.store.iterdir()))


class Polars(Peer):
    """Reads with known types and categoricals, and writes uncompressed Parquet on threads while it computes."""

    def read(self, name):
        source, schema = self.case.sources[name], self.schemas[name]
        path, clocks = source.path(name), [field for field, kind in schema.items() if kind == pl.Datetime]
        as_text = dict(schema) | dict.fromkeys(clocks, pl.String)
        match source.format:
            case "parquet":
                return pl.read_parquet(path)
            case "arrow":
                return pl.read_ipc(path)
            case "json":
                frame = pl.read_json(path, schema=as_text).lazy()
            case "jsonl":
                frame = pl.scan_ndjson(path, schema=as_text)
            case _:
                frame = pl.scan_csv(path, schema=as_text, separator="\t" if source.format == "tsv" else ",")
        parsed = pl.col(clocks).str.to_datetime(source.time_format, time_unit="us", cache=False)
        return frame.with_columns(parsed).collect(engine="streaming")

    def scan(self, name):
        return pl.scan_parquet(self.store / f"{name}.parquet")

    def save(self, name, frame):
        partial = self.store / f"{name}.partial"
        frame.lazy().sink_parquet(partial, compression="uncompressed", statistics=False)
        sync(partial)
        partial.replace(self.store / f"{name}.parquet")

    def build(self, sources, results):
        with ThreadPoolExecutor(4) as pool:
            saves, frames = [], {}
            for name in self.case.sources:
                frames[name] = self.read(name).lazy() if sources else self.scan(name)
                if sources:
                    saves.append(pool.submit(self.save, name, frames[name]))
            for name, frame in self.case.polars(**frames) if results else ():
                saves.append(pool.submit(self.save, name, frame))
            for save in saves:
                save.result()
        sync(self.store)

    def export(self, name, kind):
        frame = self.scan(name)
        match kind:
            case "parquet":
                frame.sink_parquet(self.output, compression="snappy")
            case "arrow":
                frame.sink_ipc(self.output, compression="uncompressed")
            case "jsonl":
                frame.sink_ndjson(self.output)
            case "json":
                frame.collect().write_json(self.output)
            case _:
                frame.sink_csv(self.output, separator="\t" if kind == "tsv" else ",")

    def answer(self, name):
        return self.scan(name).collect()


class DuckDB(Peer):
    """Reads with known types into one database file: the sources in one transaction, and the results in another."""

    TYPES = {pl.Int64: "BIGINT", pl.Float64: "DOUBLE", pl.Boolean: "BOOLEAN", pl.Date: "DATE", pl.Datetime: "TIMESTAMP"}
    FORMATS = {"parquet": "parquet", "json": "json, ARRAY true", "jsonl": "json", "tsv": "csv, DELIMITER '\t'"}

    def connect(self):
        db = duckdb.connect(self.store / "store.duckdb", config={"autoinstall_known_extensions": False})
        return db.execute("SET enable_progress_bar = false; SET asof_loop_join_threshold = 0")

    def reader(self, db, name):
        source = self.case.sources[name]
        path, types = source.path(name), {f: self.TYPES.get(t.base_type(), "VARCHAR") for f, t in self.schemas[name].items()}
        match source.format:
            case "parquet":
                return f"read_parquet('{path}')"
            case "arrow":
                db.register("exchange", pa.ipc.open_file(pa.memory_map(path)).read_all())
                return "exchange"
            case "json" | "jsonl":
                return f"read_json('{path}', columns={types}, format='{'array' if source.format == 'json' else 'nd'}')"
            case kind:
                separator = "\t" if kind == "tsv" else ","
                return f"""read_csv('{path}', columns={types}, header=true, auto_detect=false, sep='{separator}', escape='"')"""

    def build(self, sources, results):
        with self.connect() as db:
            db.begin()
            for name in self.case.sources if sources else ():
                db.execute(f'CREATE TABLE "{name}" AS FROM {self.reader(db, name)}')
            db.commit().begin()  # the planner takes an uncommitted table to be empty
            for name, sql in self.case.sql.items() if results else ():
                db.execute(f'CREATE OR REPLACE TABLE "{name}" AS {sql}')
            db.commit()

    def export(self, name, kind):
        with self.connect() as db:
            if kind != "arrow":
                db.execute(f"""COPY "{name}" TO '{self.output}' (FORMAT {self.FORMATS.get(kind, 'csv')})""")
                return
            batches = db.execute(f'FROM "{name}"').to_arrow_reader()
            with pa.ipc.new_file(str(self.output), batches.schema) as file:
                for batch in batches:
                    file.write_batch(batch)

    def answer(self, name):
        with self.connect() as db:
            return db.execute(f'FROM "{name}"').pl()


@cache
def _peer(kind, suite, scale, name):
    return kind(next(case for case in importlib.import_module(f"suites.{suite}").cases(scale) if case.name == name))


def serve(folder, which, method, *args):
    """Call a peer's method in its own process. Cases hold lambdas, which cannot be sent, so it looks this one up."""
    os.chdir(folder)
    return getattr(_peer(*which), method)(*args)
