"""CSV tables as people and spreadsheets save them."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from earsight import UserError


def read_text(path: Path) -> str:
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: not UTF-8 text. Save it as UTF-8.") from error


def read_table(path: Path, columns: Sequence[str]) -> list[dict[str, str]]:
    """The rows under the first line that names `columns`, whichever of comma, semicolon or tab divides it."""
    text = read_text(path)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise UserError(f"{path}:{reader.line_num}: {error}") from error
        for index, (_, cells) in enumerate(lines):
            if set(columns) <= set(header := [cell.lower() for cell in cells]):
                return _rows(path, header, columns, lines[index + 1 :])
    raise UserError(f"{path}: no line names the columns {', '.join(columns)}")


def _rows(
    path: Path, header: list[str], columns: Sequence[str], lines: list[tuple[int, list[str]]]
) -> list[dict[str, str]]:
    rows = []
    for number, cells in lines:
        if any(cells):
            rows.append(row := dict(zip(header, cells, strict=False)))
            for column in (column for column in columns if not row.get(column)):
                raise UserError(f"{path}:{number}: the column {column!r} is empty")
    if not rows:
        raise UserError(f"{path}: there are no rows")
    return rows
