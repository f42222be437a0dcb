"""Reads the nodes and pods that `kubectl get -o json` prints."""

import json
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from dibs.backends.kubernetes.objects import Node, Part, Pod
from dibs.core.reasons import Refusal
from dibs.documents.problems import problems_in


class Listing(NamedTuple):
    nodes: list[Node]
    pods: list[Pod]


def read_listing(content: object, name: str) -> Listing:
    """A list of either kind or both, its bare items, or one object: as text, or already parsed."""
    data = _parsed(content, name) if isinstance(content, str) else content
    items = (data["items"] or []) if isinstance(data, dict) and "items" in data else data
    listing = Listing([], [])
    for index, item in enumerate(items if isinstance(items, list) else [items]):
        if not isinstance(item, dict) or "metadata" not in item:
            raise Refusal("invalid", f"{name}: This is not what `kubectl get -o json` prints: an item has no metadata.")
        if (kind := _kind_of(item)) == "node":
            listing.nodes.append(_read(Node, item, f"{name}: items[{index}]"))
        elif kind == "pod":
            listing.pods.append(_read(Pod, item, f"{name}: items[{index}]"))
    return listing


def _parsed(text: str, name: str) -> object:
    advice = "Give it one output of `kubectl get ... -o json`, and nothing else."
    plain = text.removeprefix("\N{BYTE ORDER MARK}").replace("\N{NO-BREAK SPACE}", " ")
    try:
        return json.loads(plain, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        cause = f"This is not JSON ({error.msg.removesuffix(' at').lower()})." if text.strip() else "It is empty."
        raise Refusal("invalid", f"{name}:{error.lineno}: {cause} {advice}", file=name, line=error.lineno) from None
    except RecursionError:
        raise Refusal("invalid", f"{name}: It is nested too deep. {advice}") from None


def _kind_of(item: dict[str, Any]) -> str:
    """The API server leaves `kind` off the items of a list."""
    spec = item.get("spec")
    return str(item.get("kind") or ("pod" if isinstance(spec, dict) and "containers" in spec else "node")).lower()


Model = TypeVar("Model", bound=Part)


def _read(model: type[Model], item: object, where: str) -> Model:
    try:
        return model.model_validate(item)
    except ValidationError as error:
        raise Refusal("invalid", f"{where}.{problems_in(error.errors())[0]}") from None
