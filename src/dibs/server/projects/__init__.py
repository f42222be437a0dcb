"""Saving, sharing and running projects."""
