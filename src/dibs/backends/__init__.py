"""What really runs the work. Each back end keeps the contract in `contract`."""
