"""Services and their replicas."""
