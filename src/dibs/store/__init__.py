"""The truth: rows in a database. Memory is only the one writer's working copy."""
