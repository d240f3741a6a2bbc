"""The cells of a CSV or TSV file, as spreadsheets, R and pandas save them."""

import collections
import csv
import re
import unicodedata
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dnn_predict.data.dataset import listed
from dnn_predict.data.forms import MISSING, PERHAPS_MISSING
from dnn_predict.errors import InputError
from dnn_predict.memory import require_bytes

MAX_ROWS, MAX_COLUMNS = 20_000_000, 50_000
HEAD_LINES, HEAD_LETTERS = 1000, 2**20  # the start of the file, from which its layout is judged
CELL_BYTES = 32  # while it is parsed, copied and encoded
GAPS = (*MISSING, *PERHAPS_MISSING, "None", "na", "-", ".")  # among numbers
TOTAL = r"(?i)(grand )?(totals?|sum|summe|gesamt|mean|average):?"
SYMBOLS = "$€£¥%"
# For each decimal mark, a number whose thousands may be grouped.
NUMBER = {
    mark: rf"[-+]?(([1-9]\d{{0,2}}([{other} '\u2019]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Cells:
    frame: pd.DataFrame  # named columns of numbers or of tidy text, indexed by their rows in the file
    decimal: str

    def parse(self, name: str) -> tuple[pd.Series, pd.Series]:
        """The column as floats, with NaN for gaps; and those of its cells that are neither numbers nor gaps."""
        column = self.frame[name]
        if column.dtype.kind in "iuf":
            return column.astype(float), column[np.isinf(column)].astype(str)
        codes, texts = pd.factorize(column)
        bare = pd.Series(texts).str.replace("\u2212", "-").str.replace(f" ?[{SYMBOLS}] ?", "", regex=True)
        symbols = pd.Series(texts).str.replace(f"[^{SYMBOLS}]", "", regex=True)
        fits = bare.str.fullmatch(NUMBER[self.decimal])
        if fits.any():  # 12% beside 0.12, or dollars beside euros, are not on one scale
            fits &= symbols == symbols[fits].mode()[0]
        plain = bare[fits].str.replace(rf"[^-+\deE{self.decimal}]", "", regex=True).str.replace(",", ".")
        values = pd.to_numeric(plain, errors="coerce").reindex(bare.index).to_numpy(float)
        wrong = ~(np.isfinite(values) | texts.isin(GAPS))
        return pd.Series(values[codes], column.index), column[wrong[codes]]

    def numbers(self, name: str, advice: str = "") -> pd.Series:
        values, wrong = self.parse(name)
        if len(wrong):
            raise InputError(
                f"row {wrong.index[0]} has {wrong.iloc[0][:40]!r} in column {name!r}, which is not a plain number "
                f"like the column's others, such as 1234{self.decimal}5.\nCorrect or empty that cell{advice}"
            )
        return values


def tidy(text: str) -> str:
    """Without stray spaces, and with one spelling of each accent."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\u200b", "").split())


def folded(text: str) -> str:
    """What is left of a name whatever its case."""
    return unicodedata.normalize("NFKC", text).casefold().replace("_", " ").rstrip(".")


def read_cells(file: Path, wanted: Collection[str], text: Collection[str], decimal: str | None = None) -> Cells:
    """The header is the row with the `wanted` names. Columns in `text` stay as typed. `decimal` settles a doubt."""
    try:
        with file.open(encoding="utf-8-sig") as stream:
            head = stream.readlines(HEAD_LETTERS)[:HEAD_LINES]
        separator, above, names, rows = _layout(head, wanted)
        _require_room(file, len(names))
        decimal = _decimal_mark(rows, separator, decimal)
        first = next(place for place, name in enumerate(names) if name)
        as_text = {first} | {place for place, name in enumerate(names) if name in text}
        frame = _parse(file, len(names), as_text, sep=separator, skiprows=above, decimal=decimal)
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except (csv.Error, pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise InputError(f"its rows do not fit its header: {str(error).split('error: ')[-1].strip()}") from None
    frame.index += above + 1
    filled = frame.notna() & (frame != "")
    for place in (place for place in range(first, len(names)) if not names[place] and filled[place].any()):
        raise InputError(
            f"row {filled[place].idxmax()} has a value in column {place + 1}, which has no name; "
            f"name the column, or put quotes around cells that hold {separator!r}"
        )
    comment = frame[first].str.startswith("#") & (filled.sum(axis=1) == 1) & (len(names) > 1)
    header = ((frame == pd.Series(names)) | ~filled).all(axis=1)  # joined files repeat it; empty rows pass too
    kept = ~(comment | header)
    if not kept.any():
        raise InputError("it has no rows under its header")
    last = frame.index[kept][-1]
    labels = (frame[place] for place in range(first + 1))
    if any(re.fullmatch(TOTAL, str(label[last])) and (label == label[last]).sum() == 1 for label in labels):
        raise InputError(f"row {last} seems to hold totals, not an example; delete it")
    named = {place: name for place, name in enumerate(names) if name}
    return Cells(frame.loc[kept, list(named)].rename(columns=named), decimal)


def _layout(head: list[str], wanted: Collection[str]) -> tuple[str, int, list[str], list[list[str]]]:
    """The separator, the number of rows down to the header, each column's name if it has one, and some data rows."""
    csv.field_size_limit(2**31 - 1)  # under a wrong separator, a wide row is one cell
    tables = {mark: list(csv.reader(head, delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"}
    wanted, spelt = set(wanted), {folded(name): name for name in wanted}

    def merit(mark: str, place: int) -> tuple[int, int, int]:
        names = {folded(tidy(cell)) for cell in tables[mark][place]} - {""}
        found = len(names & spelt.keys())
        return found, min(len(names), 2 if found else len(tables[mark][-1]) - 1), -place

    places = [(mark, place) for mark in tables for place in range(min(len(tables[mark]), 100))]
    if not places:
        raise InputError("it is empty")
    separator, place = max(places, key=lambda each: merit(*each))
    header, *rows = tables[separator][place:]
    names, rows = [re.sub(r"^Unnamed: [\d.]+$", "", tidy(name)) for name in header], [row for row in rows if any(row)]
    absent = {folded(name): name for name in wanted.difference(names)}
    names = [name if name in wanted else absent.get(folded(name), name) for name in names]
    if not wanted.intersection(names):
        sought, present = (listed([repr(name[:40]) for name in each if name]) for each in (sorted(wanted), names))
        raise InputError(f"no header row names {sought}.\nRow {place + 1} has {present or 'nothing'}")
    if len(names) > MAX_COLUMNS:
        raise InputError(f"it has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}")
    if repeats := [name for name, count in collections.Counter(names).items() if name and count > 1]:
        raise InputError(f"two columns are called {repeats[0]!r}; rename one")
    # R's write.table gives its row names no heading at all.
    longer = {len(row) for row in rows} == {len(names) + 1} and any(row[-1].strip() for row in rows)
    names = [""] * (longer and len({row[0] for row in rows}) == len(rows)) + names
    return separator, place + 1, names + [""] * (max(map(len, rows), default=0) - len(names)), rows


def _require_room(file: Path, columns: int) -> None:
    with file.open("rb") as stream:
        lines = sum(block.count(b"\n") for block in iter(lambda: stream.read(2**20), b""))
    if lines > MAX_ROWS + 1:
        raise InputError(f"it has {lines - 1:,} rows, and the limit is {MAX_ROWS:,}")
    require_bytes(CELL_BYTES * lines * columns, f"reading its {lines:,} lines of {columns:,} columns")


def _decimal_mark(rows: list[list[str]], separator: str, usual: str | None) -> str:
    cells = [cell.strip(f" {SYMBOLS}") for row in rows for cell in row if "," in cell or "." in cell]
    points, commas = ([cell for cell in cells if re.fullmatch(NUMBER[mark], cell)] for mark in ".,")
    if len(points) != len(commas):
        return "." if len(points) > len(commas) else ","
    if points and not usual and separator != ",":
        raise InputError(
            f"{points[0]!r} could have a decimal mark or a thousands separator; "
            "write it with a fourth decimal, or with no separator"
        )
    return "." if separator == "," else usual or ("," if separator == ";" else ".")


def _parse(file: Path, width: int, as_text: set[int], **layout: Any) -> pd.DataFrame:
    """pandas parses the columns of plain numbers, which as text would take ten times the time and memory."""

    def read(rows: int | None) -> pd.DataFrame:
        gaps = {place: GAPS for place in range(width) if place not in as_text}
        options: dict[str, Any] = {"dtype": dict.fromkeys(as_text, str), "na_values": gaps, "keep_default_na": False}
        options |= layout | {"skip_blank_lines": False, "skipinitialspace": True, "index_col": False}
        with warnings.catch_warnings(), file.open(encoding="utf-8-sig") as stream:
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such a column is read again, as text
            warnings.simplefilter("error", pd.errors.ParserWarning)
            return pd.read_csv(stream, names=range(width), nrows=rows, **options)

    def texts(frame: pd.DataFrame) -> set[int]:
        return {place for place, dtype in enumerate(frame.dtypes) if dtype.kind not in "iuf"}

    as_text = texts(read(HEAD_LINES))
    if (found := texts(frame := read(None))) != as_text:
        as_text = found
        frame = read(None)
    for place in as_text:
        codes, cells = pd.factorize(frame[place].fillna(""))
        frame[place] = cells.map(tidy)[codes]
    return frame
