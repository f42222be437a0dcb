"""Keeping a server from starting on damaged state, and putting a backup in its place."""
