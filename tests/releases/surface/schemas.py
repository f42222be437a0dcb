"""The facts in a JSON Schema. `root` is the document that its references point into."""

from functools import reduce


def resolved(schema, root):
    return reduce(dict.get, schema["$ref"].split("/")[1:], root) if "$ref" in schema else schema


def forms_of(schema, root):
    """Each shape that the value may have."""
    schema = resolved(schema, root)
    return [form for each in schema["anyOf"] for form in forms_of(each, root)] if "anyOf" in schema else [schema]


def types_of(schema, root):
    return "|".join(sorted({form.get("type", "any") for form in forms_of(schema, root)}))


def facts_in(schema, root, path="", *, is_reply=False):
    """A value that is read may be written in many ways, so only a reply's keys have their types."""
    forms = forms_of(schema, root)
    objects = [form for form in forms if "properties" in form]
    for form in forms:
        yield from (f"{path}={value}" for value in form.get("enum", ()))
        if items := form.get("items"):
            yield from _part(items, root, path and f"{path}[]", is_reply)
        if isinstance(values := form.get("additionalProperties"), dict):
            yield from _part(values, root, f"{path}.*".lstrip("."), is_reply)
        for key, value in form.get("properties", {}).items():
            name, is_required = f"{path}.{key}".lstrip("."), all(key in each.get("required", ()) for each in objects)
            if is_reply:
                yield f"{name}{'' if is_required else '?'}:{types_of(value, root)}"
            else:
                yield from [name, f"{name}!"] if is_required else [name]
            yield from facts_in(value, root, name, is_reply=is_reply)


def _part(schema, root, path, is_reply):
    if is_reply and path:
        yield f"{path}:{types_of(schema, root)}"
    yield from facts_in(schema, root, path, is_reply=is_reply)
