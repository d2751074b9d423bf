"""What a benchmark is: its input files, and the same work said to edk, Polars and DuckDB."""

import json
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Source:
    make: Callable  # (random generator, rows) -> DataFrame
    rows: float
    format: str = "csv"
    key: str | list | None = None
    files: int = 1
    crlf: bool = False
    time_format: str = "%Y-%m-%dT%H:%M:%SZ"  # of fixed width, which Polars parses five times faster

    def frame(self, rows=None):
        return self.make(np.random.default_rng(list(self.make.__name__.encode())), rows or self.count)

    @property
    def count(self):
        return max(round(self.rows), 100)

    @property
    def schema(self):
        """The peers are told the types, as an expert would tell them. edk infers them."""
        return self.frame(100).schema

    def path(self, name):
        return f"{name}.{self.format}" if self.files == 1 else f"{name}/*.{self.format}"


@dataclass
class Case:
    name: str
    sources: dict[str, Source]
    pipelines: str = ""  # the template's YAML under `pipelines`
    polars: Callable | None = None  # lazy sources, by name -> (name, frame) for each result, in key order
    sql: dict[str, str] | None = None  # a query for each result, in key order
    check: tuple = ("out",)  # the streams whose answers are compared
    stored: bool = False  # the sources are stored before the clock starts
    export: str | None = None  # everything is stored first, and writing check[0] in this format is timed
    measure: Callable | None = None  # Trial -> table rows; by default edk against the peers
    options: dict = field(default_factory=dict)  # for measure

    def template(self, pipelines=True):
        text = "sources:\n"
        for name, source in self.sources.items():
            text += f"  {name}: {json.dumps({'file': source.path(name)} | ({'key': source.key} if source.key else {}))}\n"
        if pipelines and self.pipelines:
            text += "pipelines:\n" + textwrap.indent(textwrap.dedent(self.pipelines).strip(), "  ") + "\n"
        return text


def query(name, sources, stages, polars=None, sql=None, **rest):
    """A case whose result, `out`, is those stages (a line each) of the first source."""
    lines = "".join(f"    - {line.strip()}\n" for line in stages.strip().splitlines())
    pipelines = f"out:\n  from: {next(iter(sources))}\n  stages:\n{lines}"
    return Case(name, sources, pipelines, polars and (lambda **frames: [("out", polars(*frames.values()))]),
                sql and {"out": sql}, **rest)
