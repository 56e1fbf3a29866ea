"""Lengths of time, as settings spell them."""

import re

SECOND = 1_000_000  # times and lengths are whole microseconds
HOUR = 3_600 * SECOND
DAY = 24 * HOUR
NEVER = 1 << 62  # later than any instant, as -NEVER is earlier
_UNITS = {"s": SECOND, "m": 60 * SECOND, "h": HOUR, "d": DAY}


def duration(text: str, key: str, *, is_bounded: bool = True) -> int:
    """
    >>> duration("30m", "timeout") // SECOND
    1800
    """
    match = re.fullmatch(r"([1-9][0-9]{0,5}) ?([smhd])", text.strip())
    length = int(match[1]) * _UNITS[match[2]] if match else 0
    if not length or (is_bounded and length > 366 * DAY):
        bound = " up to a year" * is_bounded
        raise ValueError(f'{key} is {text!r}, not a length{bound} such as "90s", "30m", "6h" or "1d"')
    return length
