"""KubeSpawner's `profileList` as a policy's profiles. An option that is not the image becomes a profile per choice."""

import html
import itertools
import math
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from pydantic import ValidationError
from typing_extensions import TypedDict

from dibs.core.policy.model import PullPolicy
from dibs.core.policy.people import EVERYONE, GROUP
from dibs.core.policy.profiles import pull_policy_for
from dibs.core.reasons import listing
from dibs.documents.fields import LONGEST_NAME, is_printable
from dibs.documents.policy.catalogue import ProfileSection
from dibs.documents.problems import problems_in
from dibs.documents.yaml.reading import YamlFile
from dibs.profiles.overrides import IMAGE_KEYS, Settings, base_settings, definition_of, pull_policy_in, settings_in
from dibs.profiles.profile_list import Choice, Entry, Groups, Notices, Option, find_list, read_entries
from dibs.profiles.views import Definition, DraftView, draft_view
from dibs.profiles.writing import without_empties

MOST_PROFILES = 1000


class Imported(TypedDict):
    """The policy must have each of `groups`. `notices` says what was not carried over as it was."""

    profiles: list[DraftView]
    groups: list[str]
    notices: list[str]


class _Pick(NamedTuple):
    """One way to answer an option."""

    groups: list[Groups]
    settings: Settings
    images: Definition
    choice: Choice | None = None  # If it is to show in the profile's name.
    default: bool = True


def import_profiles(text: str, file_name: str) -> Imported:
    notices = Notices()
    profiles, singleuser = find_list(YamlFile(text, file_name))
    importer = _Importer(base_settings(profiles, singleuser, notices), notices)
    entries = read_entries(profiles, notices)
    marked = any(entry.profile.default for entry in entries)
    for entry in entries:
        importer.add(entry, default=entry.profile.default if marked else entry is entries[0])
    notices.profile, groups = "", list(importer.groups.values())
    if defaults := [name for name, draft in importer.drafts.items() if draft["default"]]:
        notices.add(f"As on the hub, work that names no size will get {listing(defaults, word='or')}.")
    if groups:
        notices.add(f"A hub's groups do not come with their members. Fill in those of {listing(groups)}.")
    return {"profiles": list(importer.drafts.values()), "groups": groups, "notices": notices.lines()}


class _Importer:
    def __init__(self, base: Settings, notices: Notices) -> None:
        self._base, self._notices = base, notices
        self._have_a_default: set[str] = set()
        self.drafts: dict[str, DraftView] = {}
        self.groups: dict[str, str] = {}  # Our name for each of the hub's, which ignores case.

    def add(self, entry: Entry, *, default: bool) -> None:
        self._notices.profile = entry.profile.key
        own = settings_in(entry.profile.overrides, self._notices)
        sets_image = [option for option in entry.options if any("image" in each for each in self._settings(option))]
        ways = [list(self._picks(option, sets_image[-1:] == [option])) for option in entry.options]
        if len(self.drafts) + math.prod(map(len, ways)) > MOST_PROFILES:
            raise entry.profile.source.refuse(f"With its choices there are over {MOST_PROFILES} profiles. Remove some.")
        for picks in itertools.product(*ways):
            self._add_one(entry.profile, own, picks, default=default and all(pick.default for pick in picks))

    def _settings(self, option: Option) -> list[Settings]:
        return [settings_in(each.overrides, self._notices) for each in (*option.choices, option.unlisted) if each]

    def _picks(self, option: Option, has_last_word_on_image: bool) -> Iterator[_Pick]:
        listed = [(choice, settings_in(choice.overrides, self._notices)) for choice in option.choices]
        free = self._free_image(option, has_last_word_on_image)
        if not listed:  # Only those who may type an answer could start it.
            yield _Pick([option.groups, option.unlisted and option.unlisted.groups], {}, free)
        elif has_last_word_on_image and all(_is_only_an_image(settings) for _, settings in listed):
            yield _Pick([option.groups], {}, self._images(listed) | free)
        elif free and len(listed) == 1 and not listed[0][1]:
            yield _Pick([option.groups, listed[0][0].groups], {}, free)
        else:
            for choice, settings in listed:
                named = choice if len(listed) > 1 else None
                yield _Pick([option.groups, choice.groups], settings, {}, named, choice.default)
            if free and option.unlisted:
                yield _Pick([option.groups, option.unlisted.groups], {}, free, option.unlisted, default=False)

    def _images(self, listed: Sequence[tuple[Choice, Settings]]) -> Definition:
        images: Definition = {}
        for choice, settings in listed:
            entry = {"image": settings["image"].text, "display_name": choice.display_name, "default": choice.default}
            images[self._name(choice.key, images)] = without_empties(entry) | self._audience(choice.groups)
        pulls = [(each["image"].text, policy) for _, each in listed if (policy := pull_policy_in(each))]
        if len(pulls) == len(listed) and len({policy for _, policy in pulls}) == 1:
            is_usual = all(policy == pull_policy_for(image) for image, policy in pulls)
            return {"images": images, "pull_policy": None if is_usual else pulls[0][1]}
        if any(policy != pull_policy_for(image) for image, policy in pulls):
            self._notices.add("A profile has one pull policy, so those of its images are not carried over.")
        return {"images": images}

    def _free_image(self, option: Option, has_last_word_on_image: bool) -> Definition:
        if (unlisted := option.unlisted) is None:
            return {}
        settings = settings_in(unlisted.overrides, self._notices)
        if not (has_last_word_on_image and _is_only_an_image(settings) and settings["image"].text == "{value}"):
            self._notices.add(f"The unlisted_choice of {option.key} is not carried over: only a whole image is typed.")
            return {}
        if pull_policy_in(settings) not in (None, PullPolicy.ALWAYS):
            self._notices.add("An image that is typed in gets the profile's pull policy, not one of its own.")
        pattern = unlisted.source.at("validation_regex").text
        if pattern and not pattern.endswith(("$", ".*", ".+")):
            self._notices.add(f"The pattern {pattern} must now match the whole of an image's name, not only its start.")
        free = {"pattern": pattern, "message": html.unescape(unlisted.source.at("validation_message").text)}
        return {"free_image": without_empties(free) | self._audience(unlisted.groups)}

    def _add_one(self, profile: Choice, own: Settings, picks: Sequence[_Pick], *, default: bool) -> None:
        choices = [profile, *(pick.choice for pick in picks if pick.choice)]
        name = self._name("-".join(choice.key for choice in choices), self.drafts)
        audience = self._audience(self._in_all([profile.groups, *(each for pick in picks for each in pick.groups)]))
        heading = {
            "display_name": ": ".join(each.display_name or each.key for each in choices)[:LONGEST_NAME].strip(),
            "description": html.unescape(profile.source.at("description").text),
            "default": default and self._is_first_default(audience.get("for", [EVERYONE])),
        }
        definition = without_empties(heading) | audience
        definition |= definition_of([self._base, own, *(pick.settings for pick in picks)], self._notices)
        for pick in picks:
            definition |= pick.images
        if "images" in definition:
            definition.pop("image", None)
        definition = {key: value for key, value in definition.items() if value is not None}
        try:
            made = ProfileSection.model_validate(definition).profile(name)
        except ValidationError as error:
            raise profile.source.refuse(f"{name} cannot be a profile. {problems_in(error.errors())[0]}") from None
        self.drafts[name] = draft_view(made, definition, made.resources)

    def _is_first_default(self, audience: Collection[str]) -> bool:
        if self._have_a_default.isdisjoint(audience):
            self._have_a_default.update(audience)
            return True
        self._notices.add("It is not kept as a default: an earlier profile is the default for some of its people.")
        return False

    def _in_all(self, lists: Sequence[Groups]) -> Groups:
        """On the hub a person may get past each list by a different group. `for` is one list, so it may be narrower."""
        given = [names for names in lists if names is not None]
        if not given:
            return None
        folded = [{name.casefold() for name in names} for names in given]
        common = set.intersection(*folded)
        if common not in folded:
            self._notices.add("A choice is kept only for the groups that it and its profile both name. Check `for`.")
        return tuple(name for name in given[0] if name.casefold() in common)

    def _audience(self, groups: Groups) -> Definition:
        for name in groups or ():
            if name.casefold() not in self.groups:
                self.groups[name.casefold()] = self._name(name, self.groups.values())
        return {} if groups is None else {"for": list(dict.fromkeys(GROUP + self.groups[n.casefold()] for n in groups))}

    def _name(self, written: str, taken: Collection[str]) -> str:
        """One that a policy takes, and that nothing else has."""
        printable = unicodedata.normalize("NFC", "".join(filter(is_printable, written)))
        stem = re.sub(r"[\s,]+", "-", printable)[: LONGEST_NAME - 10] or "unnamed"
        name = next(each for n in itertools.count(1) if (each := f"{stem}-{n}" if n > 1 else stem) not in taken)
        if name != written:
            self._notices.add(f"{written} is called {name} here.")
        return name


def _is_only_an_image(settings: Settings) -> bool:
    return settings.keys() <= IMAGE_KEYS and "image" in settings and bool(settings["image"].text)
