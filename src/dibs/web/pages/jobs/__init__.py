"""Jobs and their output."""
