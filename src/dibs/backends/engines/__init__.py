"""What the Kubernetes and Nomad back ends have in common."""
