"""The calendar in UTC, by days since 1970-01-01."""

from functools import lru_cache

from dibs.core.policy.model import Period

LONGEST_PERIOD = 31
_DAYS_IN_400_YEARS = 146_097
_DAYS_SINCE_MONDAY_AT_0 = 3


def _month_lengths(year: int) -> tuple[int, ...]:
    is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    return 31, 28 + is_leap, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31


@lru_cache(maxsize=256)
def date_of(day: int) -> tuple[int, int, int]:
    cycles, left = divmod(day, _DAYS_IN_400_YEARS)
    year, month = 1970 + 400 * cycles, 1
    while left >= (length := _month_lengths(year)[month - 1]):
        left -= length
        year, month = (year + 1, 1) if month == 12 else (year, month + 1)
    return year, month, left + 1


def format_day(day: int) -> str:
    return "{:04}-{:02}-{:02}".format(*date_of(day))


def period_around(day: int, period: Period) -> range:
    """Its days. A week begins on Monday."""
    if period is Period.DAY:
        return range(day, day + 1)
    if period is Period.WEEK:
        monday = day - (day + _DAYS_SINCE_MONDAY_AT_0) % 7
        return range(monday, monday + 7)
    year, month, day_of_month = date_of(day)
    first = day + 1 - day_of_month
    return range(first, first + _month_lengths(year)[month - 1])
