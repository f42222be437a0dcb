"""One HTML file that shows a replay, or two side by side, and needs nothing else."""
