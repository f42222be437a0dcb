"""A module for each of the smaller tables, with its reads and writes."""
