"""Decisions only: events go in, state changes in place, decisions come out. No I/O, clock or randomness."""
