"""Raising nodes for work that fits none, and offering empty ones back. Start reading at `review`."""
