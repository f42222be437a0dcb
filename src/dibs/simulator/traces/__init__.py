"""Readers for the records of real clusters. Each gives a Workload; `reading` tells which one a file needs."""
