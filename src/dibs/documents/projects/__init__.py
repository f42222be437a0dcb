"""Projects as people write them, and as JSON."""
