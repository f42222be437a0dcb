"""Saying which extra an integration needs, in place of Python's word for a module that is missing."""

from importlib.util import find_spec

from dibs.core.reasons import missing_extra

_MODULE_IN = {
    "executor": "cloudpickle",
    "jupyterhub": "jupyterhub",
    "snakemake": "snakemake_interface_executor_plugins",
}


def require_extra(who: str, extra: str) -> None:
    if find_spec(_MODULE_IN[extra]) is None:
        raise ModuleNotFoundError(missing_extra(who, extra), name=_MODULE_IN[extra])
