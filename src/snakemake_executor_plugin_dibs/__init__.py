"""Snakemake finds its plugins by the names of top-level packages."""

from dibs.integrations.snakemake.executor import Executor, common_settings

__all__ = ["Executor", "common_settings"]
