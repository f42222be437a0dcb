"""The core on virtual time."""
