"""Seeded columns, and input files made of them."""

import gzip
import inspect
import os
import shutil
import zipfile
import zlib
from dataclasses import replace
from xml.sax.saxutils import escape

import numpy as np
import polars as pl
import pyarrow as pa

WORDS = "amber basalt cedar delta ember fjord garnet heron indigo juniper kelp larch maple nickel onyx pine".split()
YEAR = 365 * 86_400


def choice(r, n, values, weights=None):
    return pl.Series(values).gather(r.choice(len(values), n, p=weights))


def category(r, n, values, weights=None):
    """Text with few values, which Polars then reads as a categorical."""
    return choice(r, n, values, weights).cast(pl.Categorical)


def labels(prefix, numbers, width=0):
    return prefix + pl.Series(numbers).cast(pl.String).str.zfill(width)


def phrases(r, n, words, vocabulary=WORDS):
    return pl.select(pl.concat_str([choice(r, n, vocabulary).alias(str(i)) for i in range(words)], separator=" ")).to_series()


def money(r, n, most):
    return r.integers(1, most * 100, n) / 100


def times(seconds=0, millis=0):
    return pl.Series((1_704_067_200_000 + seconds * 1000 + millis) * 1000).cast(pl.Datetime("us"))


def with_nulls(r, values, share):
    return pl.Series(values).set(pl.Series(r.random(len(values)) < share), None)


def cached(source, folder):
    """Return the source's file, or folder of files, writing it if this is its first use."""
    recipe = zlib.crc32(f"{inspect.getsource(source.make)} {source.files} {source.crlf} {source.time_format}".encode())
    path = folder / f"{source.make.__name__}-{source.count}-{recipe:08x}.{source.format}"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial, frame = folder / f"partial-{os.getpid()}", source.frame()
        if source.files == 1:
            write(frame, partial, source)
        else:
            partial.mkdir()
            for i, rows in enumerate(np.array_split(np.arange(len(frame)), source.files)):
                write(frame[rows], partial / f"{i:05}.{source.format}", source)
        partial.rename(path)
    return path


def write(frame, path, source):
    kind = source.format
    if kind in ("json", "jsonl"):
        frame = frame.with_columns(pl.col(pl.Datetime).dt.to_string(source.time_format))
    match kind:
        case "csv" | "tsv":
            frame.write_csv(path, separator="," if kind == "csv" else "\t", datetime_format=source.time_format,
                            line_terminator="\r\n" if source.crlf else "\n")
        case "csv.gz" | "csv.zst":
            plain = path.with_suffix(".plain")
            write(frame, plain, replace(source, format="csv"))
            packed = gzip.open(path, "wb", 6) if kind == "csv.gz" else pa.CompressedOutputStream(str(path), "zstd")
            with plain.open("rb") as text, packed:
                shutil.copyfileobj(text, packed)
            plain.unlink()
        case "json":
            frame.write_json(path)
        case "jsonl":
            frame.write_ndjson(path)
        case "parquet":
            frame.write_parquet(path, compression="snappy")
        case "arrow":
            frame.cast({pl.Categorical: pl.String}).write_ipc(path, compat_level=pl.CompatLevel.oldest())
        case "xlsx":
            write_xlsx(frame, path)


def write_xlsx(frame, path):
    """The least that is a workbook of numbers and text. Polars needs another package for it."""
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return "<c/>" if value is None else f"<c><v>{value}</v></c>"

    def link(kind, target):
        return (f'<Relationships xmlns="{base}/package/2006/relationships">'
                f'<Relationship Id="rId1" Type="{links}/{kind}" Target="{target}"/></Relationships>')

    base, media = "http://schemas.openxmlformats.org", "application/vnd.openxmlformats-"
    main, links = f"{base}/spreadsheetml/2006/main", f"{base}/officeDocument/2006/relationships"
    rows = "".join(f'<row r="{i}">{"".join(map(cell, row))}</row>' for i, row in enumerate([frame.columns, *frame.rows()], 1))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("[Content_Types].xml", f"""<Types xmlns="{base}/package/2006/content-types">
            <Default Extension="rels" ContentType="{media}package.relationships+xml"/>
            <Override PartName="/xl/workbook.xml" ContentType="{media}officedocument.spreadsheetml.sheet.main+xml"/>
            <Override PartName="/xl/sheet.xml" ContentType="{media}officedocument.spreadsheetml.worksheet+xml"/></Types>""")
        book.writestr("_rels/.rels", link("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/_rels/workbook.xml.rels", link("worksheet", "sheet.xml"))
        book.writestr("xl/workbook.xml", f'<workbook xmlns="{main}" xmlns:r="{links}">'
                      '<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>')
        book.writestr("xl/sheet.xml", f'<worksheet xmlns="{main}"><sheetData>{rows}</sheetData></worksheet>')
