"""The rows of jobs: writing them, loading them, and listing them for people."""
