"""Reads KubeSpawner's `profileList` into its parts, and keeps a list of what Dibs has no place for."""

import html
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple, TypeVar

from dibs.core.reasons import listing
from dibs.documents.fields import parse_truth, text_of, tidy_key
from dibs.documents.problems import Path, Problem
from dibs.documents.yaml.reading import YamlFile

T = TypeVar("T")

_LIST_KEYS = ("profilelist", "profile_list")
_GROUP_KEYS = ("allowed_groups", "allowed_teams")  # The second is the older name.
_MAY_RESTRICT = re.compile(r"allow|access|admin|group|hidden|role|team|user")


class Value(NamedTuple):
    """A part of the file, which can say where it is wrong."""

    file: YamlFile
    path: Path
    content: Any

    def refuse(self, message: str) -> Exception:
        return self.file.refusal_of([Problem(self.path, message)])

    def read(self, parse: Callable[[str], T]) -> T:
        try:
            return parse(text_of(self.content))
        except ValueError as error:
            raise self.refuse(str(error)) from None

    def items(self) -> dict[str, "Value"]:
        """By the keys as they were written."""
        if self.content is not None and not isinstance(self.content, dict):
            raise self.refuse("This must be keys with values, such as {key: value}.")
        return {key: Value(self.file, (*self.path, key), each) for key, each in (self.content or {}).items()}

    def fields(self) -> dict[str, "Value"]:
        found: dict[str, Value] = {}
        for key, value in self.items().items():
            if value.content is None and key[:1].isdigit():
                raise value.refuse(f"The comma before {key!r} has split a number. Use a point for decimals.")
            if value.content is None and ":" in key:
                raise value.refuse(f"{key!r} needs a space after the colon.")
            if found.setdefault(tidy_key(key), value) is not value:
                raise value.refuse("It is given twice. Keep one.")
        return found

    def at(self, key: str) -> "Value":
        return self.fields().get(tidy_key(key)) or Value(self.file, (*self.path, key), None)

    def elements(self) -> list["Value"]:
        """Of a list, or its only item."""
        if not isinstance(self.content, list):
            return [] if self.content is None else [self]
        return [Value(self.file, (*self.path, index), each) for index, each in enumerate(self.content)]

    @property
    def text(self) -> str:
        return "" if self.content is None else self.read(str.strip)

    @property
    def is_true(self) -> bool:
        return self.content is not None and self.read(parse_truth)


Groups = tuple[str, ...] | None  # None: everyone.


class Choice(NamedTuple):
    """A profile, one choice of an option, or the choice that is not listed."""

    key: str
    display_name: str
    default: bool
    groups: Groups
    overrides: Value
    source: Value


class Option(NamedTuple):
    key: str
    groups: Groups
    choices: list[Choice]  # Exactly one is the default.
    unlisted: Choice | None


class Entry(NamedTuple):
    profile: Choice
    options: list[Option]


class Notices:
    """Says each thing once, with all the profiles that it is true of."""

    def __init__(self) -> None:
        self.profile = ""
        self._profiles_by_text: dict[str, dict[str, None]] = {}

    def add(self, text: str) -> None:
        self._profiles_by_text.setdefault(text, {})[self.profile] = None

    def lines(self) -> list[str]:
        return [
            f"{listing(list(names), most=5)}: {text}".removeprefix(": ")
            for text, names in self._profiles_by_text.items()
        ]


def find_list(file: YamlFile) -> tuple[Value, Value]:
    """The profiles, and the Helm settings beside them, at whatever depth a chart has put them."""
    root = Value(file, (), file.data)
    found = list(_lists_in(root))
    if len(found) > 1:
        raise found[1][0].refuse("The file has a second profileList here. Import them one at a time.")
    if found:
        return found[0]
    if isinstance(root.content, list):
        return root, Value(file, (), None)
    if _is_a_profile(root.content):
        return Value(file, (), [root.content]), Value(file, (), None)
    if isinstance(root.content, dict) and any(map(_is_a_profile, root.content.values())):
        return root, Value(file, (), None)
    raise root.refuse("It has no profileList. Give the list itself, or Helm values with singleuser.profileList.")


def _lists_in(value: Value) -> Iterator[tuple[Value, Value]]:
    for key, below in value.items().items() if isinstance(value.content, dict) else ():
        if tidy_key(key).rpartition(".")[2] in _LIST_KEYS:
            yield below, value
        else:
            yield from _lists_in(below)


def _is_a_profile(content: object) -> bool:
    keys = map(tidy_key, content) if isinstance(content, dict) else ()
    return not {"display_name", "slug", "kubespawner_override", "profile_options"}.isdisjoint(keys)


def read_entries(profiles: Value, notices: Notices) -> list[Entry]:
    """In KubeSpawner's order. Helm removes a map's entry by setting it to null."""
    if isinstance(profiles.content, dict):
        keyed = sorted(profiles.items().items(), key=lambda item: item[0])
    else:
        keyed = [("", each) for each in profiles.elements()]
    entries = [_entry(key, value, notices) for key, value in keyed if value.content is not None]
    if not entries:
        raise profiles.refuse("It has no profiles.")
    return entries


def _entry(key: str, value: Value, notices: Notices) -> Entry:
    slug = value.at("slug").text or key or _slug_of(html.unescape(value.at("display_name").text))
    if not slug:
        raise value.refuse("A profile needs a slug, or a display_name with a letter or a digit.")
    notices.profile = slug
    profile = _choice(slug, value, notices, ("description", "profile_options"))
    options = value.at("profile_options").items().items()
    return Entry(profile, [_option(name, each, notices) for name, each in options if each.content is not None])


def _slug_of(display_name: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", display_name).lower()))


def _option(key: str, value: Value, notices: Notices) -> Option:
    listed = value.at("choices").items().items()
    choices = [_choice(name, each, notices) for name, each in listed if each.content is not None]
    default = next((each for each in choices if each.default), choices[0] if choices else None)
    free, unlisted = value.at("unlisted_choice"), None
    if free.at("enabled").is_true:
        keys = ("enabled", "validation_regex", "validation_message", "display_name_in_choices")
        unlisted = _choice("other", free, notices, keys)
    if value.at("display_name").text or free.at("display_name").text or free.at("display_name_in_choices").text:
        notices.add("The headings of its options are left behind, with the hub's form.")
    groups = _groups(value, ("display_name", "choices", "unlisted_choice"), notices)
    return Option(key, groups, [each._replace(default=each is default) for each in choices], unlisted)


def _choice(key: str, value: Value, notices: Notices, other_keys: Collection[str] = ()) -> Choice:
    groups = _groups(value, ("slug", "display_name", "default", "kubespawner_override", *other_keys), notices)
    display_name = " ".join(html.unescape(value.at("display_name").text).split())
    return Choice(key, display_name, value.at("default").is_true, groups, value.at("kubespawner_override"), value)


def _groups(value: Value, known: Collection[str], notices: Notices) -> Groups:
    """Who it is for. Hubs add keys of their own, and one that may limit this closes it, so as never to widen it."""
    fields, closed = value.fields(), False
    for key in fields:
        if key in known or key in _GROUP_KEYS:
            continue
        if _MAY_RESTRICT.search(key):
            notices.add(f"Dibs cannot tell whom {key} lets in, so what has it is open to nobody. Fill in `for`.")
            closed = True
        else:
            notices.add(f"{key} is not carried over.")
    if closed:
        return ()
    if (allowed := next(filter(None, map(fields.get, _GROUP_KEYS)), None)) is None:
        return None
    if not (names := tuple(filter(None, (each.text for each in allowed.elements())))):
        notices.add(f"What has an empty {allowed.path[-1]} is open to nobody. Fill in `for`.")
    return names
