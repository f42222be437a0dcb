"""Showing, draining, raising and giving back nodes."""
