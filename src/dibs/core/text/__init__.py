"""Quantities, lists and tables as people write and read them."""
