"""What programs import, and what the tools that load Dibs are told of it."""

import inspect
import typing
from importlib.metadata import distribution

import dibs
from dibs.client.errors import _KIND_OF
from dibs.integrations.jupyterhub import DibsSpawner, options
from dibs.integrations.snakemake import resources

MADE_ONLY_BY_DIBS = ("Future",)


def names():
    for name in dibs.__all__:
        thing = getattr(dibs, name)
        if not inspect.isclass(thing):
            yield f"python dibs.{name}", parameters_of(thing)
            continue
        ours = [each for each in reversed(thing.__mro__) if each.__module__.startswith("dibs.")]
        members = {key: value for each in ours for key, value in (inspect.get_annotations(each) | vars(each)).items()}
        if issubclass(thing, dibs.DibsError):
            members |= vars(thing("code", "message"))
        public = {key: value for key, value in members.items() if not key.startswith("_")}
        bases = [each for each in thing.__mro__[1:] if each not in ours or each.__name__ in dibs.__all__]
        yield f"python dibs.{name}", [*public, *(f"is:{each.__name__}" for each in bases if each is not object)]
        if "__init__" in members and name not in MADE_ONLY_BY_DIBS:
            yield f"python dibs.{name}()", parameters_of(thing.__init__)
        for key, value in sorted(public.items()):
            if inspect.isfunction(value):
                yield f"python dibs.{name}.{key}", parameters_of(value)


def parameters_of(function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(parameters, 1):
        if each.kind is each.VAR_POSITIONAL:
            yield f"{place}..."
        elif each.kind is each.VAR_KEYWORD:
            yield from _keywords(typing.get_type_hints(function).get(each.name))
        else:
            name = str(place) if each.kind is each.POSITIONAL_ONLY else each.name
            yield name
            if each.kind is each.POSITIONAL_OR_KEYWORD:
                yield f"{place}:{name}"
            if each.default is each.empty:
                yield f"{name}!"


def _keywords(hint):
    if typing.get_origin(hint) is not typing.Unpack:
        return ["**"]
    (keywords,) = typing.get_args(hint)
    return [*keywords.__annotations__, *(f"{name}!" for name in keywords.__required_keys__)]


def error_codes():
    """An exception may give way to a subclass of itself."""
    for code, kind in sorted(_KIND_OF.items()):
        yield f"error {code}", [f"is:{each.__name__}" for each in kind.__mro__ if issubclass(each, dibs.DibsError)]


def integrations():
    package = distribution("dibs")
    yield "package extras", set(package.metadata.get_all("Provides-Extra")) - {"dev", "tools"}
    yield "package entry points", [f"{each.group}:{each.name}" for each in package.entry_points]
    yield "jupyterhub settings of DibsSpawner", DibsSpawner.class_own_traits(config=True)
    yield "jupyterhub options of a server", options.OPTIONS
    yield "snakemake resources", resources.FLAGS
