"""A policy's figures as fields of a form, and the patch that what was typed into them comes to."""

from collections.abc import Mapping

from dibs.core.admission.terms import FIGURES
from dibs.documents.policy.views import SizesView
from dibs.documents.yaml.edits import Keyword, Patch
from dibs.web.forms import Typed
from dibs.web.wording import as_typed

Fields = dict[str, str]  # By their paths in the policy, as in "max.memory".


def fields_of(section: str, sizes: SizesView) -> Fields:
    return {f"{section}.{name}": as_typed(sizes[name], name) if name in sizes else "" for name in FIGURES}


def changed_fields(was: Mapping[str, str], typed: Typed) -> Fields:
    """What was left alone is not written again, so `8G` does not become `8Gi`."""
    return {name: typed.text(name) for name, old in was.items() if name in typed and typed.text(name) != old}


def patch_of(changes: Mapping[str, object]) -> Patch:
    """A blank takes its key out."""
    patch: Patch = {}
    for name, value in changes.items():
        section, _, key = name.rpartition(".")
        (patch.setdefault(Keyword(section), {}) if section else patch)[Keyword(key)] = None if value == "" else value
    return patch
