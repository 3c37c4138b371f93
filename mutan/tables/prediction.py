"""`mutan predict`: copies a table of questions, and adds each row's answer and bars."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from ..errors import InputError
from ..image import resolve_photo_name
from .columns import normalize_column_name, normalize_fields
from .reader import Record, iterate_records
from .writer import check_output_file, write_records

if TYPE_CHECKING:
    from ..answer import Answer
    from ..vqa import VQA

CHUNK_ROW_COUNT = 20_000  # bounds memory; a photo is encoded once for all of its rows in a chunk
RESULT_COLUMNS = ("answer", "confidence", "warnings", "error", "bias")
DECIMAL_COUNT = 5


@dataclass
class PredictionSummary:
    row_count: int = 0
    error_count: int = 0
    first_error: str | None = None


def predict_table(
    input_file: Path,
    photo_directory: Path,
    output_file: Path,
    load_model: Callable[[], "VQA"],
    ranks: Sequence[int] | None = None,
) -> PredictionSummary:
    """Checks the paths and reads the whole table once before it calls `load_model`, so a fault is reported at once."""
    if not photo_directory.is_dir():
        raise InputError(f"--photos {photo_directory} is not a directory.")
    input_columns, row_count = _scan_table(input_file)
    if output_file.exists() and output_file.samefile(input_file):
        raise InputError(f"--out would overwrite the input {input_file}. Use another name.")
    check_output_file(output_file, "--out", lambda fields: fields.keys() >= set(RESULT_COLUMNS))

    vqa, summary = load_model(), PredictionSummary(row_count)
    result_columns = [*RESULT_COLUMNS, *(f"rank_{index}" for index in range(vqa.rank))]
    output_names = _rename_colliding_columns(input_columns, result_columns)

    def iterate_output_records(progress: tqdm) -> Iterator[dict[str, Any]]:
        records = iterate_records(input_file)
        while chunk := list(islice(records, CHUNK_ROW_COUNT)):
            results = {}
            for index, result in _answer_records(vqa, chunk, photo_directory, ranks):
                results[index] = _create_result_cells(result, vqa.rank)
                progress.update()
            for index, record in enumerate(chunk):
                cells = dict(zip(result_columns, results.pop(index), strict=True))
                if cells["error"]:
                    summary.error_count += 1
                    summary.first_error = summary.first_error or f"{record.location}: {cells['error']}"
                yield {output_names[name]: value for name, value in record.fields.items()} | cells
            chunk.clear()  # before the next one is read

    with tqdm(desc="Answering", total=row_count, unit="row", mininterval=0.5) as progress:
        write_records(output_file, [*output_names.values(), *result_columns], iterate_output_records(progress))
    return summary


def _scan_table(path: Path) -> tuple[list[str], int]:
    """The columns of all records, and the record count. Raises InputError if no record has a usable pair."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} must be a regular file, because it is read twice.")
    columns: dict[str, None] = {}
    row_count, has_pair, first_error = 0, False, None
    for record in iterate_records(path):
        columns |= dict.fromkeys(record.fields)
        row_count += 1
        if not has_pair:
            try:
                has_pair = bool(_extract_pair(record))
            except InputError as error:
                first_error = first_error or f"No row can be answered. {record.location}: {error}"
    if not has_pair:
        raise InputError(first_error or f"There are no questions in {path}.")
    return list(columns), row_count


def _rename_colliding_columns(columns: Sequence[str], reserved: Iterable[str]) -> dict[str, str]:
    """The output name of each input column: "answer" becomes "input_answer"."""
    names, reserved = {}, set(reserved)
    taken = {*reserved, *map(normalize_column_name, columns)}
    for column in columns:
        names[column] = column
        while normalize_column_name(column) in reserved and normalize_column_name(names[column]) in taken:
            names[column] = f"input_{names[column]}"
    return names


def _extract_pair(record: Record) -> tuple[str, str]:
    if record.error:
        raise InputError(record.error)
    fields = normalize_fields(record.fields, only_required=True)
    return fields["image"].strip(), fields["question"]


def _answer_records(
    vqa: "VQA", records: Sequence[Record], photo_directory: Path, ranks: Sequence[int] | None
) -> Iterator[tuple[int, "Answer | InputError"]]:
    indices, paths, questions = [], [], []
    for index, record in enumerate(records):
        try:
            name, question = _extract_pair(record)
        except InputError as error:
            yield index, error
        else:
            indices.append(index)
            paths.append(str(photo_directory / resolve_photo_name(photo_directory, name)))
            questions.append(question)
    yield from ((indices[index], result) for index, result in vqa.iterate_answers(paths, questions, ranks))


def _create_result_cells(result: "Answer | InputError", rank_count: int) -> list[Any]:
    """The values of RESULT_COLUMNS, then of the ranks."""
    if isinstance(result, InputError):
        return [None, None, None, str(result), None, *[None] * rank_count]
    warnings = [f"Answered: {result.question}"] * result.is_rewritten
    confidence, *terms = (round(value, DECIMAL_COUNT) for value in (result.confidence, result.bias, *result.ranks))
    return [result.text, confidence, " ".join(result.list_warnings() + warnings) or None, None, *terms]
