"""Time edk beside DuckDB and Polars, check their answers, and print Markdown tables."""

import argparse
import fnmatch
import importlib
import importlib.util
import os
import platform
import sys
from pathlib import Path

sys.dont_write_bytecode = True
os.environ["PYTHONDONTWRITEBYTECODE"] = "1"

SUITES = ["jobs", "incremental", "live", "loading", "groups", "stages", "functions", "formats", "shapes", "memory", "pool", "landing", "delivery", "scaling", "answers",
          "language", "storage", "nexmark", "tpch", "tpch_updates"]
PACKAGES = ["polars", "duckdb", "numpy", "pyarrow"]
REPOSITORY = Path(__file__).resolve().parent.parent


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["jobs"], metavar="SUITE[/CASE]",
                        help=f"what to run (default: jobs); * is a wildcard. Suites: {', '.join(SUITES)}")
    parser.add_argument("--dir", type=Path, required=True, help="a folder outside the repository for data and stores")
    parser.add_argument("--edk", help="the binary to time (default: build it with go)")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each side, after one to warm up (default: 5)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the row counts (default: 1)")
    parser.add_argument("--alone", action="store_true", help="time edk without the peers, and keep its workspaces")
    parser.add_argument("--prepare", action="store_true", help="only write each case's folder, and print its path")
    options = parser.parse_args()
    options.dir = options.dir.resolve()
    if options.dir.is_relative_to(REPOSITORY):
        parser.error("--dir must be outside the repository: the data runs to gigabytes")
    if options.runs < 1 or options.scale <= 0:
        parser.error("--runs and --scale must be above zero")
    if missing := [name for name in PACKAGES if not importlib.util.find_spec(name)]:
        sys.exit(f"{sys.executable} lacks {', '.join(missing)}. Install them, or use another Python: see bench/README.md.")
    return options


def select(names, scale):
    """Return the cases that the names match, by suite."""
    chosen = {}
    for name in names:
        suites, _, pattern = name.partition("/")
        known = [(suite, case) for suite in fnmatch.filter(SUITES, suites)
                 for case in importlib.import_module(f"suites.{suite}").cases(scale)]
        found = [(suite, case) for suite, case in known if fnmatch.fnmatch(case.name, pattern or "*")]
        if not found:
            sys.exit(f"Nothing matches {name}. Choose from: {', '.join([case.name for _, case in known] or SUITES)}")
        for suite, case in found:
            chosen.setdefault(suite, {})[case.name] = case
    return chosen


def print_rows(rows):
    """Print rows as they come, starting a new table whenever their columns change."""
    columns = None
    for row in rows:
        if list(row) != columns:
            columns = list(row)
            print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
        print(f"| {' | '.join(row.values())} |", flush=True)


def main():
    options = arguments()
    from harness import Bench, Failure  # these need the packages that were just checked for
    from measure import versus

    chosen, bench, failures = select(options.names, options.scale), Bench(options, REPOSITORY), []
    if options.prepare:
        for suite, cases in chosen.items():
            for case in cases.values():
                print(bench.lay_out(suite, case))
        return

    def rows(suite, cases):
        for case in cases.values():
            try:
                with bench.trial(suite, case) as trial:
                    yield from (case.measure or versus)(trial)
            except Failure as failure:
                failures.append(f"{suite}/{case.name}")
                print(f"{failures[-1]} FAILED: {failure}", file=sys.stderr, flush=True)

    print(f"{bench.versions()}; {platform.system()} {platform.machine()}, {os.cpu_count()} cores.")
    print(f"Medians of {options.runs} interleaved runs at scale {options.scale:g}.")
    for suite, cases in chosen.items():
        print(f"\n## {suite}")
        print_rows(rows(suite, cases))
    if failures:
        sys.exit(f"\nFailed: {' '.join(failures)}")


if __name__ == "__main__":
    main()
