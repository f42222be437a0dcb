"""Applying a policy, and previewing one on the site's history."""
