"""Streams the records of a CSV or JSON Lines file, optionally gzipped."""

import contextlib
import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from itertools import chain, islice, tee, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError
from .columns import EXAMPLE_ROW, REQUIRED_COLUMNS, normalize_column_name, unescape_formula

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
JSON_START_PATTERN = re.compile(r'\s*(?:\[\s*)?\{\s*"')
DELIMITERS = ",;\t|"
MAX_HEADER_LINE = 100
QUOTE_ERROR = 'a quoted cell is malformed ({}). Enclose the whole cell in quotes, and write a quote inside it as "".'


class Record(NamedTuple):
    location: str  # for error messages
    fields: dict[str, Any]  # by column name as written
    error: str | None = None  # why the record is malformed; `fields` then holds what could be read


def read_records(path: Path, allow_csv: bool = True) -> Iterator[tuple[str, dict[str, Any]]]:
    """The location and fields of each record. Raises InputError at the first malformed one."""
    for location, fields, error in iterate_records(path, allow_csv):
        if error:
            raise InputError(f"{location}: {error}")
        yield location, fields


def iterate_records(path: Path, allow_csv: bool = True) -> Iterator[Record]:
    """Yields malformed records too. Raises InputError only if the file as a whole cannot be read."""
    suffix, is_gzipped = parse_suffix(path)
    try:
        with gzip.open(path) if is_gzipped else path.open("rb") as binary_file:
            file = io.TextIOWrapper(binary_file, json.detect_encoding(binary_file.peek(4)[:4]))
            head = list(islice(file, MAX_HEADER_LINE))
            text = "".join(head)
            if not allow_csv or suffix in JSON_SUFFIXES or JSON_START_PATTERN.match(text):
                yield from _iterate_json_records(path, chain(head, file))
            elif text.strip():
                yield from _iterate_csv_records(path, head, file)
    except UnicodeError as error:
        raise InputError(f'{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").') from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def parse_suffix(path: Path) -> tuple[str, bool]:
    """The lowercase extension before any ".gz", and whether there is a ".gz"."""
    name = path.name.lower()
    if (suffix := Path(name.removesuffix(".gz")).suffix) in WORKBOOK_SUFFIXES:
        raise InputError(f'{path}: workbooks are not supported. Use a .csv file (in a spreadsheet, "CSV UTF-8").')
    return suffix, name.endswith(".gz")


def _iterate_json_records(path: Path, lines: Iterator[str]) -> Iterator[Record]:
    for line_number, value in _iterate_json_values(path, lines):
        is_list = isinstance(value, list)
        for item_number, item in enumerate(value if is_list else [value], 1):
            location = f"{path}, item {item_number}" if is_list else f"{path}, line {line_number}"
            if isinstance(item, dict):
                yield Record(location, item)
            else:
                error = item if isinstance(item, InputError) else f"expected a JSON object, such as {EXAMPLE_ROW}"
                yield Record(location, {}, str(error))


def _iterate_json_values(path: Path, lines: Iterator[str]) -> Iterator[tuple[int, Any]]:
    """Each value, or an InputError, with its line number. From the first line that is not one value, it buffers."""
    for line_number, line in enumerate(lines, 1):
        if line.strip():
            try:
                value = json.loads(line)
            except (ValueError, RecursionError):
                yield from _decode_json_text(path, line + "".join(lines), line_number)
            else:
                yield line_number, value


def _decode_json_text(path: Path, text: str, line_number: int) -> Iterator[tuple[int, Any]]:
    """Values may span lines or share one. After a malformed value, decoding resumes on the next line."""
    decoder, line_pattern, start, end = json.JSONDecoder(), re.compile(r"[^\s\ufeff].*"), 0, 0
    while match := line_pattern.search(text, end):
        line_number, start = line_number + text.count("\n", start, match.start()), match.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            value, end = InputError(f"not valid JSON ({getattr(error, 'msg', error)})."), match.end()
            if text[start] == "[":  # the items of a list cannot be recovered line by line
                line_number += text.count("\n", start, getattr(error, "pos", start))
                raise InputError(f"{path}, line {line_number}: {value}") from error
        yield line_number, value


def _iterate_csv_records(path: Path, head: list[str], lines: Iterator[str]) -> Iterator[Record]:
    delimiter, header, line_count = _find_header(path, head)
    columns = _name_columns(path, header)
    for line_number, cells, error in _iterate_csv_rows(chain(head[line_count:], lines), delimiter, line_count + 1):
        if not any(map(str.strip, cells)) or cells == header:  # concatenated files repeat the header
            continue
        if not error and any(map(str.strip, cells[len(header) :])):
            error = f"it has {len(cells)} cells, and the header {len(header)}. Quote a cell that holds {delimiter!r}."
        triples = zip_longest(columns, header, cells[: len(header)], fillvalue="")
        fields = {column: unescape_formula(cell) for column, name, cell in triples if name or cell}
        yield Record(f"{path}, line {line_number}", fields, error)


def _find_header(path: Path, head: list[str]) -> tuple[str, list[str], int]:
    """The delimiter, cells and last line number of the first row that has REQUIRED_COLUMNS."""
    candidates: list[tuple[list[str], list[str]]] = []
    for delimiter in DELIMITERS:
        reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
        with contextlib.suppress(csv.Error):
            for cells in filter(any, reader):
                names = set(map(normalize_column_name, cells))
                if not (missing := [name for name in REQUIRED_COLUMNS if name not in names]):
                    return delimiter, cells, reader.line_num
                candidates.append((missing, cells))
    missing, cells = min(candidates, key=lambda candidate: len(candidate[0]), default=(list(REQUIRED_COLUMNS), []))
    raise InputError(
        f"{path} has no column named {' or '.join(map(repr, missing))}. "
        f"It needs a header row with {' and '.join(REQUIRED_COLUMNS)}, got {cells!r:.200}."
    )


def _name_columns(path: Path, header: list[str]) -> list[str]:
    """A repeated name gets a number, as in pandas: "answer", "answer.1"."""
    columns: dict[str, str] = {}
    for cell in header:
        name = base_name = unescape_formula(cell.strip())
        number = 0
        while (key := normalize_column_name(name)) in columns:
            if key in REQUIRED_COLUMNS:
                raise InputError(f"{path} has two columns named {key!r}. Keep one, with one row for each pair.")
            name = f"{base_name}.{(number := number + 1)}"
        columns[key] = name
    return list(columns.values())


def _iterate_csv_rows(
    lines: Iterator[str], delimiter: str, line_number: int
) -> Iterator[tuple[int, list[str], str | None]]:
    """Each row's line number, cells and error. An unclosed quote costs its own line, not the lines after it."""
    while True:
        lines, lookahead = tee(lines)
        reader = csv.reader(lookahead, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield line_number, next(lines).rstrip("\n").split(delimiter), QUOTE_ERROR.format(error)
            line_number += 1
        else:
            yield line_number, cells, None
            lines, line_number = lookahead, line_number + reader.line_num
