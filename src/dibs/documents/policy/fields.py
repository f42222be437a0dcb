"""The kinds of value that a policy has beyond those of a job: people, labels, fractions and command lines."""

import re
import shlex
from collections.abc import Callable
from fractions import Fraction
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BeforeValidator, PlainValidator

from dibs.core.jobs.model import Preempt, Priority
from dibs.core.policy.model import PullPolicy
from dibs.core.policy.people import EVERYONE, GROUP, OIDC, UNIX, USER
from dibs.core.reasons import listing
from dibs.core.resources import Labels
from dibs.core.text import units
from dibs.documents import fields
from dibs.documents.fields import (
    choice_among,
    list_of,
    no_longer_than,
    parse_name,
    read_by,
    text_of,
    tidy_name,
)
from dibs.documents.jobs.spec import Command
from dibs.documents.policy.patterns import parse_pattern
from dibs.documents.yaml.typography import pasted_in

MOST_SHARES = 100_000
LONGEST_COMMAND = 100_000
_SHELL_SIGN = re.compile(r"[|&;<>$`]")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)

Word = TypeVar("Word", bound=str)


def parse_key(text: str) -> str:
    """The name of a user, group, pool or profile. It has to survive being typed in a list or on a command line."""
    name = parse_name(text)
    if re.search(r"[\s,]", name):
        raise ValueError(f"{text!r} cannot be a name: it has a space or a comma. Use - in their place.")
    return name


def _words(value: object) -> list[str]:
    """`[a, b]`, `a, b` and `a b` are the same list."""
    items = value if isinstance(value, list) else [value]
    texts = (re.sub(r":\s+", ":", _entry_text(item)) for item in items)
    return [with_plain_kind(word) for text in texts for word in re.findall(r"[^\s,]+", text)]


def _entry_text(item: object) -> str:
    """YAML reads `[group: imaging]` as a mapping."""
    if isinstance(item, dict) and len(item) == 1:
        item = "".join(f"{key}:{text_of(value)}" for key, value in item.items())
    return with_plain_kind(text_of(item))


def with_plain_kind(text: str) -> str:
    """`Group:Imaging` is `group:Imaging`."""
    kind, colon, name = text.partition(":")
    return kind.lower() + colon + name if kind.lower() + colon in (USER, GROUP, UNIX, OIDC) else text


def _parse_subject(text: str) -> str:
    kind, _, name = text.partition(":")
    if text.lower() == EVERYONE:
        return EVERYONE
    if kind.lower() not in ("group", "user") or not name:
        raise ValueError(f"{text!r} does not say who. Write everyone, group:{name or kind} or user:{name or kind}.")
    return f"{kind.lower()}:{parse_key(name)}"


def _parse_user(text: str) -> str:
    name = with_plain_kind(text).removeprefix(USER)
    if ":" in name:
        raise ValueError(f"{text!r} is not a user's name. Name each person.")
    return parse_key(name)


def member_entries(value: object) -> list[str]:
    """As `_words`, but the name of a provider's group may hold spaces and commas, so it takes a whole item."""
    if isinstance(value, str) and len(words := _words(value)) > 1 and any(word.startswith(OIDC) for word in words):
        raise ValueError('Write these as a list, such as [ada, "oidc:Imaging lab"], to show where each name ends.')
    items = map(_entry_text, value if isinstance(value, list) else [value])
    return [entry for item in items for entry in ([item] if item.startswith(OIDC) else _words(item))]


def parse_provider_group(text: str) -> str:
    return OIDC + parse_name(text.removeprefix(OIDC))


def _parse_member(text: str) -> str:
    if text.startswith("group:"):
        raise ValueError(f"A group cannot hold {text}. List its members, or use unix:NAME or oidc:NAME.")
    if text.startswith(OIDC):
        return parse_provider_group(text)
    return UNIX + parse_key(text.removeprefix(UNIX)) if text.startswith(UNIX) else _parse_user(text)


def parse_number(text: str, what: str, examples: str) -> Fraction:
    plain = re.sub(r" ?([/%]) ?", r"\1", " ".join(text.split()))
    if not re.fullmatch(r"[0-9]{1,12}/0*[1-9][0-9]{0,11}|(?:[0-9]{1,12}\.?|[0-9]{0,12}\.[0-9]{1,20})%?", plain):
        raise units.unreadable(text, what, examples)
    return Fraction(plain.removesuffix("%")) / (100 if plain.endswith("%") else 1)


def _parse_node_share(text: str) -> Fraction:
    share = parse_number(text, "a share", "0.25, 1/4 or 25%")
    if not 0 < share <= 1:
        raise ValueError(f"{text!r} is not a share of a node. It must be above 0 and at most 1, as in 0.25 or 25%.")
    return share


def parse_margin(text: str) -> Fraction:
    margin = parse_number(text, "a margin", "2%, 0.02 or 0")
    if margin >= 1:
        raise ValueError(f"A margin of {text} would leave nothing. Write it like 2%, 0.02 or 0.")
    return margin


def parse_share_count(text: str) -> int:
    """The n of 1/n, from 1/8, 0.125 or 8."""
    share = parse_number(text, "a share", "1/8")
    count = 1 / share if 0 < share < 1 else share
    if count.denominator != 1 or not 1 <= count <= MOST_SHARES:
        raise ValueError(f"{text!r} does not cut a node into 1 to {MOST_SHARES} equal parts. Write it like 1/8.")
    return int(count)


def _parse_weight(text: str) -> float:
    if not (weight := parse_number(text, "a weight", "2 or 0.5")):
        raise ValueError("It must be more than 0.")
    return float(weight)


def _parse_adjustment(text: str) -> Fraction:
    if (adjustment := parse_number(text, "an adjustment", "0, 0.5 or 1")) > 1:
        raise ValueError(
            f"{text!r} is above 1. 0 takes the smaller of the figures from CPU and memory, and 1 the larger."
        )
    return adjustment


def _parse_slots_per_cpu(text: str) -> Fraction:
    if not 0 < (slots := parse_number(text, "a number of slots", "4 or 0.5")) <= fields.MOST_SLOTS:
        raise ValueError(f"It must be more than 0, and at most {fields.MOST_SLOTS}.")
    return slots


def _parse_percent(text: str) -> Fraction:
    if (percent := parse_number(text.strip().removesuffix("%"), "a percentage", "30 or 30%")) > 100:
        raise ValueError(f"{text!r} is more than all the nodes. It must be from 0 to 100.")
    return percent


def _parse_text(text: str) -> str:
    if odd := re.search(r"[\0\ud800-\udfff]", text):
        raise ValueError(f"It has the character U+{ord(odd[0]):04X}, which is not text. Remove it.")
    return tidy_name(text)


def _labels(value: object) -> Labels:
    if isinstance(value, dict):
        pairs = [(str(key), "" if each is None else _parse_text(text_of(each))) for key, each in value.items()]
    else:
        pairs = [(key, each) for key, _, each in (word.partition("=") for word in _words(value))]
        if not all(each for _, each in pairs):
            raise ValueError("Each label needs a value. Write them like {disk: ssd} or disk=ssd.")
    return tuple(sorted({parse_key(key): each.strip() for key, each in pairs}.items()))


def split_command(value: object) -> object:
    if not isinstance(value, str):
        return value
    line = no_longer_than(LONGEST_COMMAND, value)
    try:
        words = shlex.split(line)
    except ValueError:
        raise ValueError("A quote in it is never closed, or it ends in a backslash.") from None
    unquoted = _QUOTED.sub("_", line)
    if slip := next(filter(None, map(pasted_in, re.findall(r"[^\s=]{2,}", unquoted))), None):
        raise ValueError(slip)
    if sign := _SHELL_SIGN.search(unquoted):
        raise ValueError(f"No shell reads this line, so {sign[0]} would do nothing. To have one, write: sh -c '...'")
    return words


def _at_least_a_second(seconds: float) -> float:
    if seconds < 1:
        raise ValueError("It must be 1s or more.")
    return seconds


def spelt_as_one_of(*choices: Word) -> Callable[[str], Word]:
    """Kubernetes' words, such as IfNotPresent."""
    spelt = {choice.lower(): choice for choice in choices}

    def parse(text: str) -> Word:
        if (choice := spelt.get(re.sub(r"[\s_-]", "", text).lower())) is None:
            raise ValueError(f"{text!r} is not one of {listing(choices, word='or')}.")
        return choice

    return parse


parse_pull_policy = spelt_as_one_of(*PullPolicy)

Key = Annotated[str, read_by(parse_key, str)]
Keys = Annotated[tuple[str, ...], list_of(parse_key), BeforeValidator(_words)]
User = Annotated[str, read_by(_parse_user, str)]
Users = Annotated[tuple[str, ...], list_of(_parse_user), BeforeValidator(_words)]
Members = Annotated[tuple[str, ...], list_of(_parse_member), BeforeValidator(member_entries)]
Subjects = Annotated[tuple[str, ...], list_of(_parse_subject), BeforeValidator(_words)]
Priorities = Annotated[tuple[Priority, ...], list_of(choice_among(Priority)), BeforeValidator(_words)]
PreemptModes = Annotated[tuple[Preempt, ...], list_of(choice_among(Preempt)), BeforeValidator(_words)]
NodeLabels = Annotated[Labels, PlainValidator(_labels, json_schema_input_type=dict[str, str])]
NodeShare = Annotated[Fraction, read_by(_parse_node_share)]
Margin = Annotated[Fraction, read_by(parse_margin)]
ShareCount = Annotated[int, read_by(parse_share_count)]
Weight = Annotated[float, read_by(_parse_weight)]
Interval = Annotated[fields.Duration, AfterValidator(_at_least_a_second)]
Adjustment = Annotated[Fraction, read_by(_parse_adjustment)]
SlotsPerCpu = Annotated[Fraction, read_by(_parse_slots_per_cpu)]
Percent = Annotated[Fraction, read_by(_parse_percent)]
WholeNumber = Annotated[int, fields.whole_number(0, fields.MOST_SLOTS)]
Pattern = Annotated[str, read_by(parse_pattern, str)]
Pull = Annotated[PullPolicy, read_by(parse_pull_policy, str)]
Text = Annotated[str, read_by(_parse_text, str)]
CommandLine = Annotated[Command, BeforeValidator(split_command)]
