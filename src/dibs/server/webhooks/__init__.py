"""Signed calls to outside addresses when a job has ended."""
