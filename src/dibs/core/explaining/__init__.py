"""Answers to "why?" and "when?", and what to ask for instead."""
