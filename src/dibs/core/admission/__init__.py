"""The door: what a person may ask for, and the terms that a request becomes."""
