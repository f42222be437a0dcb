"""The commands for services, and those for use inside a replica."""
