"""Nodes: what each offers, what is on it, its control capacity, and draining it."""
