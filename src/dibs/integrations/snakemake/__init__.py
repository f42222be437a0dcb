"""Snakemake's jobs, run by Dibs."""
