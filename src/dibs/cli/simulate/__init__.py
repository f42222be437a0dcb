"""`dibs simulate`, and what it prints."""
