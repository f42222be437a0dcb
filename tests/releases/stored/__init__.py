"""A small home, as each release leaves it. `python -m tests.releases.stored` makes this release's."""
