"""Matches the spellings of one ticker symbol."""

from collections.abc import Collection

_STRAY_CHARACTERS = " \t\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}.,;:*'\"`"


def normalize_symbol(symbol: str) -> str:
    """Drops case and surrounding punctuation. Inner punctuation, as in BRK.B, and `^` distinguish securities."""
    return symbol.strip(_STRAY_CHARACTERS).casefold()


def find_symbol(name: str, symbols: Collection[str]) -> str | None:
    """Returns the closest spelling of `name` in `symbols`, or None if there is no unique match."""
    if name in symbols:
        return name
    for normalize in (lambda text: text.strip().casefold(), normalize_symbol):
        if len(matches := [symbol for symbol in symbols if normalize(symbol) == normalize(name)]) == 1:
            return matches[0]
    return None
