"""Tells a table's rules, totals and remarks from its rows of data."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from cganuc_tf.data.cells import is_missing, sample
from cganuc_tf.data.date_cells import looks_like_date
from cganuc_tf.data.number_cells import looks_like_number
from cganuc_tf.data.numeric_text import CENSORED_PATTERN
from cganuc_tf.data.sheets import Sheet
from cganuc_tf.errors import UserError

_TOTAL = r"(?i)(?:(?:grand )?totals?|totale|totaal|sum|summe|gesamt|suma|razem|average|合计|合計):?"
_PROSE = r":|\S+ \S+ \S"
_BOOLEAN_OR_VECTOR = r"(?is)true|false|[\[({]\s*(?:[-+.\d]|nan|null|none|np\.).*[\])}]"
_MAX_FOOTER_ROW_COUNT = 20


def find_non_data_lines(sheet: Sheet, input_names: Collection[str] | None, text_columns: Collection[str]) -> list[int]:
    """Returns the line of a rule under the header, and the lines of the totals and remarks that close the table.

    Given a model's `input_names`, of which `text_columns` are text, any line that the model can read is data.
    """
    lines, cells = sheet.cells.index, sheet.cells
    end = len(lines)
    while end > max(1, len(lines) - _MAX_FOOTER_ROW_COUNT) and _may_be_footer(cells.iloc[end - 1]):
        end -= 1
    body = cells.iloc[:end]
    footer_lines: list[int] = []
    for line in reversed(lines[end:].tolist()):
        if not _is_footer(sheet, line, body, input_names, text_columns):
            break
        footer_lines.insert(0, line)
    first_row = cells.iloc[0]
    is_rule = len(lines) - len(footer_lines) > 1 and len(first_row) > 1 and first_row.str.fullmatch("-*").all()
    if input_names is not None:  # One or two dashes are a missing value.
        is_rule = is_rule and not is_missing(first_row).all()
    return [*lines[: int(is_rule)], *footer_lines]


def is_lone_text(row: pd.Series) -> bool:
    """Tells whether a row of several columns has one cell of text and nothing else."""
    filled = row[row != ""]
    return len(row) > 1 and len(filled) == 1 and not _is_value(filled).all()


def _may_be_footer(row: pd.Series) -> bool:
    filled = row[row != ""]
    if filled.iloc[:1].str.fullmatch(_TOTAL).all() and looks_like_number(filled).any():
        return True
    return is_lone_text(row)


def _is_footer(
    sheet: Sheet, line: int, body: pd.DataFrame, input_names: Collection[str] | None, text_columns: Collection[str]
) -> bool:
    row = sheet.cells.loc[line]
    filled = row[row != ""]
    name, label = filled.index[0], filled.iloc[0]
    above = body[name]
    if (above.str.lower() == label.lower()).any():
        return False
    written = sample(above[~is_missing(above)])
    is_misplaced = name not in text_columns and _is_value(written).mean() > 0.5
    is_unreadable = bool(is_misplaced and name in (input_names or ()))
    if len(filled) > 1:
        if input_names is not None:
            return is_unreadable
        return bool(is_misplaced or _is_aggregate(sheet, row, body))
    is_after_gap, is_ragged = line - 1 not in sheet.cells.index, line in sheet.grid.ragged
    if input_names is None:
        return bool(is_misplaced or is_after_gap or is_ragged)
    # Two signs of a remark are required, since a sparse row can show any one of them.
    return sum(map(bool, (is_unreadable, is_after_gap, is_ragged, re.search(_PROSE, label)))) >= 2


def _is_aggregate(sheet: Sheet, row: pd.Series, body: pd.DataFrame) -> bool:
    """Tells whether a row labelled Total or Average summarises `body`, and is not an observation with that label."""
    if (body.loc[:, row == ""] != "").all().any():  # Only a summary leaves out what every row has.
        return True
    is_mean, matches = row[row != ""].iloc[0].lower().startswith("average"), []
    for name in row.index[looks_like_number(row)]:
        try:
            numbers = sheet.numbers(sheet.cells[name].loc[[*body.index, row.name]])
        except UserError:
            continue
        value, above = numbers.iloc[-1], numbers.iloc[:-1].dropna()
        if above.empty:
            continue
        # Half of the last printed digit.
        tolerance = 0.5 * 10.0 ** -len(np.format_float_positional(value).partition(".")[2]) + 1e-9 * abs(value)
        if is_mean:
            matches.append(abs(value - above.mean()) <= tolerance)
        else:  # A total over subtotals or rounded values is not the exact sum, but it dwarfs each row.
            is_huge = abs(value) > max(1.5 * above.abs().max(), abs(above.sum()) / 4)
            matches.append(is_huge or abs(value - above.sum()) <= tolerance)
    return bool(matches) and (all(matches) if is_mean else any(matches))


def _is_value(cells: pd.Series) -> pd.Series:
    is_other_value = cells.str.fullmatch(_BOOLEAN_OR_VECTOR) | cells.str.fullmatch(CENSORED_PATTERN)
    return looks_like_number(cells) | looks_like_date(cells) | is_missing(cells) | is_other_value
