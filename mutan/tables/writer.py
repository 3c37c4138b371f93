"""Streams records to a file in the format that its extension names."""

import csv
import gzip
import io
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..storage import open_atomically
from .columns import escape_formula
from .reader import parse_suffix, read_records

DELIMITER_BY_SUFFIX = {".csv": ",", ".tsv": "\t"}


def check_output_file(path: Path, option: str, is_output_record: Callable[[dict[str, Any]], bool]) -> None:
    """Raises InputError unless `path`, the value of `option`, is new or holds only an earlier run's records."""
    parse_suffix(path)
    try:
        if not path.exists() or (path.is_file() and all(is_output_record(fields) for _, fields in read_records(path))):
            return
    except InputError:
        pass
    raise InputError(f"{option} would overwrite {path}, which does not hold predictions. Use another name.")


def write_records(path: Path, columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> None:
    """Writes CSV with `columns` for .csv and .tsv, one list for .json, and otherwise JSON Lines. Atomic."""
    suffix, is_gzipped = parse_suffix(path)
    with open_atomically(path) as binary_file:
        stream: Any = gzip.GzipFile(path.name, "wb", fileobj=binary_file) if is_gzipped else binary_file
        with io.TextIOWrapper(stream, "utf-8", "backslashreplace", newline="") as file:
            if suffix in DELIMITER_BY_SUFFIX:
                writer = csv.writer(file, delimiter=DELIMITER_BY_SUFFIX[suffix])
                writer.writerow(map(_format_cell, columns))
                writer.writerows([_format_cell(record.get(name)) for name in columns] for record in records)
            elif suffix == ".json":
                file.write("[")
                file.writelines("," * bool(index) + json.dumps(record) for index, record in enumerate(records))
                file.write("]\n")
            else:
                file.writelines(json.dumps(record) + "\n" for record in records)


def _format_cell(value: Any) -> str:
    if isinstance(value, str):
        return escape_formula(value)
    return "" if value is None else json.dumps(value, ensure_ascii=False)
