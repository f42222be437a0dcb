"""The way from a browser to an interactive service."""
