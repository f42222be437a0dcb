"""YAML that a policy and Helm both read back as it was meant."""

import io
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import RoundTripRepresenter

from dibs.core.policy.model import Sizes
from dibs.core.text.units import as_number, exact_bytes
from dibs.documents.yaml.typography import pasted_in

# Helm reads YAML 1.1, in which these are truth values and numbers.
_NOT_TEXT_TO_HELM = re.compile(r"y|n|yes|no|on|off|true|false|[-+]?[0-9][0-9_:.]*", re.IGNORECASE)


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> ScalarNode:
        quoted = not text.isprintable() or '"' in text or "'" in text or _NOT_TEXT_TO_HELM.fullmatch(text)
        return self.represent_scalar("tag:yaml.org,2002:str", text, style='"' if quoted or pasted_in(text) else None)


_Representer.add_representer(str, _Representer.represent_text)


def as_yaml(data: Mapping[str, Any]) -> str:
    yaml, text = YAML(pure=True), io.StringIO()
    yaml.Representer, yaml.width = _Representer, 2**20
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(data, text)
    return text.getvalue()


def as_policy(drafts: Iterable[Mapping[str, Any]], groups: Iterable[str] = ()) -> str:
    sections = {
        "groups": {name: {"members": []} for name in groups},
        "profiles": {draft["name"]: draft["definition"] for draft in drafts},
    }
    return as_yaml(without_empties(sections))


def without_empties(mapping: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if value}


def written_sizes(sizes: Sizes) -> dict[str, float | str]:
    """To the byte, and without a limit that only repeats its reservation."""
    return {
        name: exact_bytes(int(size)) if name.startswith("memory") else as_number(int(size))
        for name, size in sizes.items()
        if size and not (name.endswith("_limit") and size == sizes.get(name.removesuffix("_limit")))
    }
