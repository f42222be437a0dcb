"""The policy, section by section, and its JSON."""
