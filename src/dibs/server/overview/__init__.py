"""The whole site at a glance: who holds what, who goes next, and how full it has been."""
