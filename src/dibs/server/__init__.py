"""The loop that joins core, store and back end, and the API in front of it."""
