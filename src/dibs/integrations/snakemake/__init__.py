"""Snakemake's jobs, run by Dibs."""

from dibs.integrations.extras import require_extra

require_extra("The Snakemake executor", "snakemake")
