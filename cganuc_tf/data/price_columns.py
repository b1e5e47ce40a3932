"""Tells which columns of a price file hold the dates, the symbols and the closes."""

import re
import unicodedata
from dataclasses import dataclass

import pandas as pd

from cganuc_tf.data.cells import is_missing, listing, sample
from cganuc_tf.data.date_cells import looks_like_date, spell_out_numeric_dates
from cganuc_tf.data.number_cells import looks_like_number
from cganuc_tf.data.price_symbols import normalize_symbol
from cganuc_tf.data.sheets import Sheet
from cganuc_tf.errors import UserError

# Names as `_key` writes them, separated by spaces. The closes come in order of preference.
_CLOSE_NAMES = (
    "adjclose adjustedclose closeadj closeadjusted adjusted adjclosingprice cierreajustado clotureajustee",
    "close closelast closeprice closingprice closing cierre cloture schluss schlusskurs chiusura "
    "fechamento zamkniecie slot slotkoers kapanis закрытие 收盘 收盘价 收盤 終値 종가",
    "last lastprice pxlast ultimo dernier zuletzt letzter ostatnio laatste simdi settle settlement",
    "price kurs precio prix cours prezzo preco koers cena цена nav",
    "value valor valeur wert",
)
_DATE_NAMES = (
    "date tradedate tradingdate observationdate datetime timestamp fecha datum data tarih дата "
    "日期 日付 날짜 day time opentime"
)
_SYMBOL_NAMES = "symbol ticker tic symbols tickers simbolo symbole"
_LOOSE_SYMBOL_NAMES = "stock company name code instrument isin permno"
_OTHER_NAMES = (
    "open high low volume vol change return returns dividends apertura maximo minimo ouv ouverture "
    "eroffnung hoch tief volumen otwarcie najwyzszy najnizszy wolumen ask index unnamed"
)
_BAR_NAMES = {
    "high": "high highprice maximo maxima massimo hoch plushaut najwyzszy",
    "low": "low lowprice minimo minima tief plusbas najnizszy",
    "volume": "volume vol volumen wolumen",
    "split": "split splits stocksplits splitratio splitfactor splitcoefficient",
}
_BAR_FIELDS = {name: field for field, names in _BAR_NAMES.items() for name in names.split()}
_SYMBOL = "[A-Z0-9^=.-]+"
_JOINED_NAMES = (  # AAPL.Close and Close_AAPL
    rf"(?P<symbol>{_SYMBOL})[._ ](?P<field>[A-Za-z ]+)",
    rf"(?P<field>[A-Za-z ]+)[._ ](?P<symbol>{_SYMBOL})",
)
_SYMBOLS_FOR_EACH_FIELD_NAME = 10


@dataclass(frozen=True)
class CloseColumn:
    """A column that may hold closes: its name in the sheet, its heading, and whose prices it has."""

    name: str
    heading: str
    symbol: str | None = None


def _key(name: str) -> str:
    """Reduces a heading to its letters, without case, accents or a unit in brackets."""
    plain = unicodedata.normalize("NFD", re.sub(r"\(.*\)|\[.*\]", "", name).casefold().replace("\u0131", "i"))
    return unicodedata.normalize("NFC", "".join(filter(str.isalpha, plain)))


def _close_rank(name: str) -> int | None:
    return next((rank for rank, names in enumerate(_CLOSE_NAMES) if _key(name) in names.split()), None)


def is_close_name(name: str) -> bool:
    """Tells whether a heading means a closing price."""
    return _close_rank(name) is not None


def is_clock(cells: pd.Series) -> bool:
    """Tells whether a column holds times of day."""
    return bool(sample(cells).str.fullmatch(r"(?i)\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?").mean() > 0.5)


def find_dates(sheet: Sheet) -> pd.Series:
    """Returns the date column's cells, from its first date to its last."""
    date_names = _DATE_NAMES.split()
    ranks = {
        name: date_names.index(_key(label))
        for name, cells in sheet.cells.items()
        for label in (*cells.iloc[:2], name)  # yfinance writes "Date" two lines below the header.
        if _key(label) in date_names
    }
    for name in sorted(sheet.cells, key=lambda name: ranks.get(name, len(date_names))):
        cells = sheet.cells[name]
        has_pattern = "%" in (sheet.date_format or "")
        if not has_pattern and (name in ranks or sample(cells).str.fullmatch(r"(?:19|20)\d{6}").all()):
            cells = spell_out_numeric_dates(cells)
        if looks_like_date(sample(cells), sheet.date_format).mean() >= 0.25:
            # A mistyped first or last date is kept, to be refused like any other.
            dated = looks_like_date(cells, sheet.date_format) | cells.str.match(r"\d+\b[^ ]")
            return cells.loc[dated.idxmax() : dated[::-1].idxmax()]
    row = sheet.cells.iloc[len(sheet.cells) // 2]
    shown = listing(repr(cell[:30]) for cell in row)
    raise UserError(
        f"{sheet.path} has no column of dates: line {row.name} holds {shown}. "
        "Add the dates of the daily prices, or give their pattern with --date_format, such as %d/%m/%Y. "
        "To predict a column of a table, name it with --target."
    )


def find_symbol_column(rows: pd.DataFrame, dates: pd.Series) -> str | None:
    """Finds the column that says whose price each row is."""
    for name, cells in rows.items():
        # TIC is also a symbol, whose own column holds prices.
        if (
            _key(name) in _SYMBOL_NAMES.split()
            and (cells != "").any()
            and (_repeats(cells) or not _holds_numbers(cells))
        ):
            return name
    repeated_dates = dates.duplicated().sum()
    for name in sorted(rows, key=lambda name: _key(name) not in _LOOSE_SYMBOL_NAMES.split()):
        cells = rows[name]
        is_text = not (_holds_numbers(cells) or is_clock(cells) or is_missing(cells).any())
        if (is_text or _key(name) in _LOOSE_SYMBOL_NAMES.split()) and _repeats(cells):
            still_repeated = pd.concat([dates, cells], axis=1).duplicated().sum()
            if still_repeated < repeated_dates / 2:
                return name
    return None


def respell_symbols(symbols: pd.Series, dates: pd.Series) -> pd.Series:
    """Gives msft and `MSFT.` the commoner spelling MSFT, unless they share a date, as two securities would."""
    spellings = symbols.value_counts().index.to_series()
    folded = spellings.map(normalize_symbol)
    for _, alike in spellings[folded.duplicated(keep=False)].groupby(folded):
        is_alike = symbols.isin(alike)
        if (symbols[is_alike].groupby(dates).nunique() <= 1).all():
            symbols = symbols.mask(is_alike, alike.iloc[0])
    return symbols


def find_close_columns(
    sheet: Sheet, rows: pd.DataFrame, column: str | None, *, may_be_symbols: bool
) -> list[CloseColumn]:
    """Returns the column of closes, or one for each symbol where symbols stand side by side.

    Args:
        sheet: The file.
        rows: Its dated rows, without the columns of dates and symbols.
        column: The heading that the user asked for.
        may_be_symbols: Whether plain headings may be symbols; they are not if a column holds those.
    """
    columns = _headed_columns(sheet, rows)
    if column is not None:
        wanted = column.strip().casefold()
        chosen = [each for each in columns if each.heading.casefold() == wanted]
        chosen = chosen or [each for each in columns if each.name.casefold() == wanted]
    else:
        columns = [each for each in columns if not is_missing(rows[each.name]).all()]
        if not columns:
            raise UserError(f"{sheet.path} has no prices beside its dates. Export it again.")
        chosen = _likeliest_closes(columns, rows, sheet.header_line is not None, may_be_symbols)
    if not chosen:
        problem = "cannot tell which column holds the closes" if column is None else f"no column {column!r}"
        headings = listing(dict.fromkeys(each.heading for each in columns)) or "none"
        raise UserError(f"{sheet.path}: {problem}. Name it with --column; those beside the dates are: {headings}.")
    if len(chosen) > 1 and len({each.symbol for each in chosen} - {None}) < len(chosen):
        names = listing(each.name for each in chosen)
        raise UserError(f"{sheet.path}: several columns could hold the closes: {names}. Name one with --column.")
    return chosen


def find_bar_columns(sheet: Sheet, rows: pd.DataFrame) -> dict[str | None, dict[str, str]]:
    """Returns the column names of `high`, `low`, `volume` and `split`, by the symbol in their heading or None."""
    names: dict[str | None, dict[str, str]] = {}
    for column in _headed_columns(sheet, rows):
        if field := _BAR_FIELDS.get(_key(column.heading)):
            names.setdefault(column.symbol, {}).setdefault(field, column.name)
    return names


def _repeats(cells: pd.Series) -> bool:
    return cells.nunique() <= len(cells) / 2


def _holds_numbers(cells: pd.Series) -> bool:
    return bool(looks_like_number(sample(cells[~is_missing(cells)])).mean() > 0.5)


def _headed_columns(sheet: Sheet, rows: pd.DataFrame) -> list[CloseColumn]:
    """Pairs each column with its symbol, taken from a second header line or from a joined name."""
    if line := sheet.header_line:
        header = sheet.header(line)[rows.columns]
        for neighbour in (line + 1, line - 1):
            if 0 < neighbour < rows.index[0]:
                beside = sheet.header(neighbour)
                symbols = beside[rows.columns]
                is_labelled = _key(beside.iloc[0]) in _SYMBOL_NAMES.split()
                if (symbols != "").all() and (is_labelled or header.duplicated().any()):
                    return [CloseColumn(name, header[name], symbols[name]) for name in rows]
    if any(map(is_close_name, rows)):
        return [CloseColumn(name, name) for name in rows]
    return [_split_joined_name(name) for name in rows]


def _split_joined_name(name: str) -> CloseColumn:
    for pattern in _JOINED_NAMES:
        parts = re.fullmatch(pattern, name)
        if parts and (is_close_name(parts["field"]) or _key(parts["field"]) in _BAR_FIELDS):
            return CloseColumn(name, parts["field"], parts["symbol"])
    return CloseColumn(name, name)


def _are_many_symbols(headings: list[str]) -> bool:
    """Among many symbols one may be called NAV or LAST. Among fields in capitals, such names are not rare."""
    are_capitals = all(re.fullmatch(_SYMBOL, each) for each in headings)
    fields = sum(is_close_name(each) or _key(each) in _OTHER_NAMES.split() for each in headings)
    return are_capitals and "CLOSE" not in headings and fields <= len(headings) / _SYMBOLS_FOR_EACH_FIELD_NAME


def _likeliest_closes(
    columns: list[CloseColumn], rows: pd.DataFrame, has_header: bool, may_be_symbols: bool
) -> list[CloseColumn]:
    ranks = {each: rank for each in columns if (rank := _close_rank(each.heading)) is not None}
    if ranks and not (may_be_symbols and _are_many_symbols([each.heading for each in columns])):
        return [each for each, rank in ranks.items() if rank == min(ranks.values())]
    numeric = [each for each in columns if _holds_numbers(rows[each.name])]
    if has_header:  # An unnamed column beside named ones counts the rows.
        numeric = [each for each in numeric if not re.fullmatch(r"column_\d+", each.name)] or numeric
    # Among many symbols one may be called LOW or OPEN.
    others = sum(_key(each.heading) in _OTHER_NAMES.split() for each in numeric)
    if others > len(numeric) / 5 or (len(numeric) > 1 and not (has_header and may_be_symbols)):
        return []
    return numeric if len(numeric) == 1 else [CloseColumn(each.name, each.heading, each.name) for each in numeric]
