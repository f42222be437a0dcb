"""Thin layers over the client, for the tools that people already use."""
