"""Signing a browser in."""
