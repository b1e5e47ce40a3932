"""Numbers as people read them."""

import numpy as np


def number_style(*numbers: float, digits: int = 4) -> str:
    """One format for several numbers: the decimals that give the largest of them so many digits.

    For 0.016184 and 0.00031 it is ",.5f", and for 123456.7 it is ",.0f". Only extremes get an exponent.
    """
    largest = max((abs(number) for number in numbers if np.isfinite(number) and number), default=1.0)
    if not 1e-6 <= largest < 1e12:
        return f".{digits}g"
    return f",.{max(digits - 1 - int(np.floor(np.log10(largest))), 0)}f"
