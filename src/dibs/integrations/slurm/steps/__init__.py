"""What `srun` does inside a job."""
