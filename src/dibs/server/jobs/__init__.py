"""Submitting, reading and steering jobs."""
