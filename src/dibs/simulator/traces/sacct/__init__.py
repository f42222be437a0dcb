"""What Slurm's `sacct` prints: `table` finds the cells, `values` reads one, `runs` a row, and `replay` joins them."""
