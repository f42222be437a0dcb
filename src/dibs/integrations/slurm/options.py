"""Command lines as Slurm's commands read them, which is as getopt_long does: -c4, --mem 4G, --mem=4G, -hv, --part."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from dibs.client.errors import DibsError
from dibs.core.reasons import suggestion_among

VERSION = "slurm 22.05.8"  # Tools read this to choose their flags.

T = TypeVar("T")


class _Option(NamedTuple):
    name: str
    needs_value: bool
    may_have_value: bool
    refusal: str | None


class Parsed(NamedTuple):
    """`options` are in the order given, by their first long name without its dashes. One with no value has ""."""

    options: list[tuple[str, str]]
    words: list[str]

    def has(self, name: str) -> bool:
        return self.last(name) is not None

    def last(self, name: str) -> str | None:
        return dict(self.options).get(name)

    def every(self, name: str) -> list[str]:
        return [value for each, value in self.options if each == name]

    def items(self, name: str) -> list[str] | None:
        """Of an option that takes a list with commas."""
        value = self.last(name)
        return None if value is None else [item for each in value.split(",") if (item := each.strip())]


class Options:
    """From spellings such as "-h --noheader", "-t --states --state=LIST" and "--exclusive[=user]".

    `accepted` has the help for each; one whose help is empty is not listed. `refused` has the reason for each.
    """

    def __init__(self, usage: str, accepted: Mapping[str, str], refused: Mapping[str, str] | None = None) -> None:
        self._usage = usage
        self._helps = {**accepted, "-V --version": "Print the version of Slurm that this follows", "--help --usage": ""}
        self._by_flag: dict[str, _Option] = {}
        for spelling, refusal in {**dict.fromkeys(self._helps), **(refused or {})}.items():
            flags = re.split(r"\[?=", spelling)[0].split()
            name = next((flag for flag in flags if flag.startswith("--")), flags[0]).lstrip("-")
            option = _Option(name, "=" in spelling and "[=" not in spelling, "=" in spelling, refusal)
            self._by_flag |= dict.fromkeys(flags, option)

    def parse(self, arguments: Iterable[str], *, until_first_word: bool = False) -> Parsed:
        """With `until_first_word`, what follows a script or a command is its own. --help and --version exit."""
        parsed, rest = Parsed([], []), iter(arguments)
        for argument in rest:
            if argument == "--":
                break
            if argument.startswith("--"):
                flag, equals, value = argument.partition("=")
                parsed.options.append(self._take(self._completed(flag), value if equals else None, rest))
            elif argument.startswith("-") and argument != "-":
                parsed.options.extend(self._letters(argument, rest))
            else:
                parsed.words.append(argument)
                if until_first_word:
                    break
        parsed.words.extend(rest)
        return parsed

    def _letters(self, argument: str, rest: Iterator[str]) -> Iterator[tuple[str, str]]:
        for end, letter in enumerate(argument[1:], 2):
            if (option := self._by_flag.get(flag := f"-{letter}")) is None:
                meant = f" Did you mean -{argument}?" if f"-{argument.partition('=')[0]}" in self._by_flag else ""
                raise invalid(f"invalid option -- {letter!r}.{meant}")
            yield self._take(flag, (argument[end:] or None) if option.may_have_value else None, rest)
            if option.may_have_value:
                return

    def _completed(self, flag: str) -> str:
        """Letter case counts only where it tells two options apart, as with --format and --Format."""
        if flag in self._by_flag:
            return flag
        alike = [each for each in self._by_flag if each.lower().startswith(flag.lower())]
        whole = [each for each in alike if len(each) == len(flag)]
        longer = {self._by_flag[each]: each for each in whole or [e for e in alike if e.startswith(flag)] or alike}
        if len(longer) > 1:
            raise invalid(f"option {flag!r} is ambiguous; possibilities: {' '.join(sorted(longer.values()))}")
        if not longer:
            long_flags = [each for each in self._by_flag if each.startswith("--")]
            raise invalid(f"unrecognized option {flag!r}. {suggestion_among(flag, long_flags, 'options')}")
        return longer.popitem()[1]

    def _take(self, flag: str, value: str | None, rest: Iterator[str]) -> tuple[str, str]:
        option = self._by_flag[flag]
        if option.refusal is not None:
            named = flag if flag.startswith("--") or len(option.name) == 1 else f"{flag} (--{option.name})"
            raise DibsError("unsupported", f"{named} is not supported. {option.refusal}")
        if value is not None and not option.may_have_value:
            raise invalid(f"option {flag!r} doesn't allow an argument")
        if value is None and option.needs_value and (value := next(rest, None)) is None:
            raise invalid(f"option {flag!r} requires an argument")
        if option.name in ("help", "version"):
            print(self._help() if option.name == "help" else VERSION)
            raise SystemExit(0)
        return option.name, value or ""

    def _help(self) -> str:
        lines = [f"  {spelling:<32} {text}" for spelling, text in self._helps.items() if text]
        return "\n".join([f"Usage: {self._usage}", "", *lines])


def invalid(message: str) -> DibsError:
    return DibsError("invalid", message)


def read(parser: Callable[[str], T], text: str, flag: str = "") -> T:
    """Turns the ValueError of a parser into a refusal, which names the flag."""
    try:
        return parser(text)
    except ValueError as error:
        raise invalid(f"{flag}: {error}" if flag else str(error)) from None
