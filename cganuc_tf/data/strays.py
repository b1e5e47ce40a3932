"""How many cells may misfit a column before it is of another type."""

import pandas as pd

_STRAY_SHARE = 0.1


def nearly_all(fits: pd.Series) -> bool:
    """Tells whether the cells that do not fit are few enough to be mistakes."""
    strays = int((~fits).sum())
    return strays <= max(1, _STRAY_SHARE * len(fits)) and strays < len(fits) / 2
