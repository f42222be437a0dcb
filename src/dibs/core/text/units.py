"""Quantities as people write them, and as we write them back. Arithmetic is exact and ignores the locale.

Each parser raises ValueError with a message that holds the accepted spelling.
"""

import re
from fractions import Fraction
from signal import Signals

KIB, MIB, GIB, TIB = 2**10, 2**20, 2**30, 2**40
MINUTE, HOUR, DAY = 60, 3600, 86400
WHOLE = 1000  # Thousandths in one CPU or one GPU.

LEAST_MEMORY = 4 * MIB
MOST_BYTES = 1024 * TIB
MOST_CPUS = 1_000_000
MOST_GPUS = 1024
LONGEST_DURATION = 36_500 * DAY

_NUMBER = r"[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20}"
_QUANTITY = re.compile(rf"({_NUMBER})\s*([A-Za-z]*)")
_CLOCK = re.compile(r"([0-9]{1,9}):([0-5][0-9]):([0-5][0-9])")
_BYTE_NAMES = ((TIB, "Ti"), (GIB, "Gi"), (MIB, "Mi"), (KIB, "Ki"))
_BYTE_UNITS = {"": 1, "b": 1} | {
    letter + suffix: size
    for letter, size in {"k": KIB, "m": MIB, "g": GIB, "t": TIB}.items()
    for suffix in ("", "b", "i", "ib")
}
_TIME_UNITS = {
    word: seconds
    for words, seconds in {
        "s sec secs second seconds": 1,
        "m min mins minute minutes": MINUTE,
        "h hr hrs hour hours": HOUR,
        "d day days": DAY,
    }.items()
    for word in words.split()
}


def unreadable(text: str, what: str, examples: str) -> ValueError:
    if re.search(r"[0-9],[0-9]", text):
        return ValueError(
            f"{text!r} has a comma. Use a point for decimals and nothing between thousands, as in {examples}."
        )
    return ValueError(f"{text!r} is not {what}. Write it like {examples}.")


def _thousandths(text: str, what: str, examples: str, most: int) -> int:
    match = _QUANTITY.fullmatch(text.strip())
    if match is None or match[2] not in ("", "m"):
        raise unreadable(text, f"a number of {what}", examples)
    amount = Fraction(match[1]) * (1 if match[2] else WHOLE)
    if amount.denominator != 1:
        raise ValueError(f"{text!r} is too fine: {what} are counted in steps of 0.001.")
    if amount > most * WHOLE:
        raise ValueError(f"{text!r} is too many {what}: the most is {most}.")
    return int(amount)


def parse_cpu(text: str, *, allow_zero: bool = False) -> int:
    """Millicores."""
    millicores = _thousandths(text, "CPUs", "2, 1.5 or 500m", MOST_CPUS)
    if millicores == 0 and not allow_zero:
        raise ValueError("It must be more than 0 CPUs. The least is 0.001.")
    return millicores


def parse_gpu_total(text: str) -> int:
    """Thousandths of a device."""
    return _thousandths(text, "GPUs", "1, 2 or 0.5", MOST_GPUS)


def parse_gpu(text: str) -> int:
    """For one job: whole devices, or a fraction of one."""
    amount = parse_gpu_total(text)
    if amount > WHOLE and amount % WHOLE:
        below = amount // WHOLE
        raise ValueError(f"{text!r} is neither whole GPUs nor a fraction of one. Ask for {below} or {below + 1}.")
    return amount


def parse_bytes(text: str) -> int:
    match = _QUANTITY.fullmatch(text.strip())
    if match is None or match[2].lower() not in _BYTE_UNITS:
        raise unreadable(text, "a size", "512Mi, 1.5Gi or 1000G")
    size = int(Fraction(match[1]) * _BYTE_UNITS[match[2].lower()])
    if size > MOST_BYTES:
        raise ValueError(f"{text!r} is too large: the most is {format_bytes(MOST_BYTES)}.")
    return size


def parse_memory(text: str) -> int:
    size = parse_bytes(text)
    if size >= LEAST_MEMORY:
        return size
    bare = text.strip()
    if re.fullmatch(_NUMBER, bare) and Fraction(bare):
        meant = f"{bare}Mi or {bare}Gi" if Fraction(bare) < 1000 else f"{bare}Mi"
        raise ValueError(f"{text!r} has no unit, so it means bytes. Did you mean {meant}?")
    raise ValueError(f"{text!r} is too little memory. The least is 4Mi.")


def parse_memory_or_zero(text: str) -> int:
    return parse_bytes(text) and parse_memory(text)


def _each_unit_once(parts: list[tuple[str, str]]) -> bool:
    """'1m30m' is a slip of the hand, not 31 minutes."""
    return len({_TIME_UNITS[unit] for _, unit in parts if unit in _TIME_UNITS}) == len(parts)


def parse_duration(text: str, *, allow_zero: bool = False) -> float:
    """Seconds."""
    plain = text.strip().lower()
    parts = _QUANTITY.findall(plain)
    if clock := _CLOCK.fullmatch(plain):
        seconds = Fraction(int(clock[1]) * HOUR + int(clock[2]) * MINUTE + int(clock[3]))
    elif re.fullmatch(_NUMBER, plain):
        raise ValueError(f"{text!r} has no unit. Write {plain}s, {plain}m, {plain}h or {plain}d.")
    elif parts and not _QUANTITY.sub("", plain).strip() and _each_unit_once(parts):
        seconds = sum((Fraction(number) * _TIME_UNITS[unit] for number, unit in parts), Fraction())
    else:
        raise unreadable(text, "a duration", "90s, 1.5h, 1h30m, 2d or 1:30:00")
    if seconds == 0 and not allow_zero:
        raise ValueError("It must be longer than 0s.")
    if seconds > LONGEST_DURATION:
        raise ValueError(f"{text!r} is too long: the most is {format_duration(LONGEST_DURATION)}.")
    return float(seconds)


def parse_signal(text: str) -> Signals:
    word = text.strip().upper().removeprefix("SIG")
    try:
        return Signals(int(word)) if word.isdecimal() else Signals[f"SIG{word}"]
    except (KeyError, ValueError):
        raise ValueError(f"{text!r} is not a signal. Write it like USR1, SIGINT or 15.") from None


def as_number(thousandths: int) -> int | float:
    """Cores or devices, for JSON."""
    return thousandths // WHOLE if thousandths % WHOLE == 0 else thousandths / WHOLE


def format_count(amount: float, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def format_cpu(millicores: int) -> str:
    return format_count(as_number(millicores), "CPU")


def format_gpu(thousandths: int, model: str | None = None) -> str:
    return format_count(as_number(thousandths), f"{model} GPU" if model else "GPU")


def format_bytes(size: int) -> str:
    """Rounded down to two decimals, so that what is shown as available can be asked for."""
    for unit, name in _BYTE_NAMES:
        if size >= unit:
            return f"{size * 100 // unit / 100:g}{name}"
    return f"{size}B"


def exact_bytes(size: int) -> str | int:
    """As a file has it: in the largest unit of which it is a whole number."""
    return next((f"{size // unit}{name}" for unit, name in _BYTE_NAMES if size % unit == 0), size)


def format_duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 2):g}s"
    left, text = round(seconds), ""
    for unit, name in ((DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (1, "s")):
        count, left = divmod(left, unit)
        text += f"{count}{name}" if count else ""
    return text


def format_roughly(seconds: float) -> str:
    """For an estimate, which should not look more exact than it is."""
    step = HOUR if seconds >= DAY else MINUTE if seconds >= 10 * MINUTE else 1 if seconds >= 10 else 0.1
    return format_duration(round(seconds / step) * step)
