"""Times and sizes in Slurm's spelling. Each parser raises ValueError with the accepted spelling."""

import math
import os
import re
import time
from datetime import datetime, timedelta

from dibs.core.text.units import DAY, HOUR, KIB, MIB, MINUTE

PREFIXES = "KMGTP"
_UNITS = {"second": 1, "minute": MINUTE, "hour": HOUR, "day": DAY, "week": 7 * DAY}
_NAMED_HOURS = {"midnight": 0, "elevenses": 11, "noon": 12, "fika": 15, "teatime": 16}
_MOMENT = re.compile(
    r"(?:(?P<year>[0-9]{4})-(?P<month>[0-9]{2})-(?P<day>[0-9]{2})"
    r"|(?P<us_month>[0-9]{2})[/.]?(?P<us_day>[0-9]{2})(?:[/.]?(?P<us_year>[0-9]{2}))?"
    r"|(?P<named>today|tomorrow))?[t -]?"
    r"(?:(?P<hour>[0-9]{1,2})(?::(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}))?)? ?(?P<half>am|pm)?)?"
)


def parse_time(text: str) -> int | None:
    """Seconds, from M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. None is no limit; so, as a time limit, is 0."""
    plain = text.strip().lower()
    if plain in ("infinite", "unlimited", "-1"):
        return None
    match = re.fullmatch(r"(?:([0-9]{1,5})-)?([0-9]{1,8}(?::[0-9]{1,8}){0,2})", plain)
    if match is None:
        raise ValueError(f"{text!r} is not a time. Write minutes, M:S, H:M:S, D-H, D-H:M or D-H:M:S, as in 1:30:00.")
    parts = [int(part) for part in match[2].split(":")]
    units = (HOUR, MINUTE, 1) if match[1] or len(parts) == 3 else (MINUTE, 1)
    return int(match[1] or 0) * DAY + sum(part * unit for part, unit in zip(parts, units, strict=False))


def parse_time_limit(text: str) -> int | None:
    """Seconds, rounded up to whole minutes as Slurm does. None is no limit."""
    seconds = parse_time(text)
    return math.ceil(seconds / MINUTE) * MINUTE if seconds else None


def format_time(seconds: float) -> str:
    """As squeue does: 0:05, 1:02:03 or 1-02:03:04."""
    full = format_full_time(seconds)
    return full if seconds >= DAY else full.removeprefix("00:").removeprefix("0")


def format_full_time(seconds: float) -> str:
    """As sacct and scontrol do: 00:00:05 or 1-02:03:04."""
    days, left = divmod(max(0, int(seconds)), DAY)
    return f"{f'{days}-' if days else ''}{left // HOUR:02}:{left % HOUR // MINUTE:02}:{left % MINUTE:02}"


def parse_moment(text: str, now: float, *, past: bool = False) -> float:
    """A Unix time. A time of day alone is the next such; with `past`, as for sacct, the latest."""
    plain = text.strip().lower()
    if match := re.fullmatch(r"now(?:([+-][0-9]{1,9}) ?(?:(second|minute|hour|day|week)s?)?)?", plain):
        return now + int(match[1] or 0) * _UNITS[match[2] or "second"]
    for name, hour in _NAMED_HOURS.items():
        plain = plain.replace(name, f"{hour}:00")
    try:
        return _on_the_calendar(_MOMENT.fullmatch(plain), datetime.fromtimestamp(now), past).timestamp()
    except (ValueError, OverflowError):
        examples = "2030-01-31, 2030-01-31T16:00, 16:00, tomorrow or now+2hours"
        raise ValueError(f"{text!r} is not a date or a time of day. Write it like {examples}.") from None


def _on_the_calendar(match: re.Match[str] | None, now: datetime, past: bool) -> datetime:
    if match is None or not any(match.groups()) or (match["hour"] and not (match["minute"] or match["half"])):
        raise ValueError
    hour = int(match["hour"] or 0)
    hour = hour % 12 + 12 * (match["half"] == "pm") if match["half"] and hour <= 12 else hour
    found = now.replace(hour=hour, minute=int(match["minute"] or 0), second=int(match["second"] or 0), microsecond=0)
    if match["year"]:
        return found.replace(int(match["year"]), int(match["month"]), int(match["day"]))
    if match["us_month"]:
        year = 2000 + int(match["us_year"]) if match["us_year"] else now.year
        return found.replace(year, int(match["us_month"]), int(match["us_day"]))
    if match["named"]:
        return found + timedelta(match["named"] == "tomorrow")
    return found - timedelta(found > now) if past else found + timedelta(found < now)


def format_moment(seconds: float | None) -> str:
    if seconds is None:
        return "Unknown"
    chosen = os.environ.get("SLURM_TIME_FORMAT", "")
    return time.strftime(chosen if "%" in chosen else "%Y-%m-%dT%H:%M:%S", time.localtime(seconds))


def parse_size(text: str) -> int:
    """Bytes, in whole MiB. A bare number is MiB, and 0 is returned as it is."""
    match = re.fullmatch(r"([0-9]{1,15}) ?(?:([KMGT])I?B?)?", text.strip().upper())
    if match is None:
        raise ValueError(f"{text!r} is not a size. Write a whole number of K, M, G or T, as in 1500M or 4G.")
    size: int = int(match[1]) * KIB ** (PREFIXES.index(match[2] or "M") + 1)
    return -(-size // MIB) * MIB


def format_size(size: int, least: str = "M") -> str:
    """In the largest unit of which it is a whole or a half number: 1000M, 4G or 1.50G."""
    place = PREFIXES.index(least)
    amount: float = -(-size // KIB ** (place + 1))
    while amount >= KIB and amount % (KIB // 2) == 0 and place < len(PREFIXES) - 1:
        amount, place = amount / KIB, place + 1
    return f"{amount:.{2 if amount % 1 else 0}f}{PREFIXES[place]}" if size else "0"
