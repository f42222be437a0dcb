"""Making profiles from nodes, and carrying them to and from KubeSpawner. Nothing here changes the policy."""
