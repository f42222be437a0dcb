"""One attempt, from its launch to its exit."""
