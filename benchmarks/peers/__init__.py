"""Dibs beside real Slurm, Nomad and HyperQueue, each measured the same way on one 16-slot node."""
