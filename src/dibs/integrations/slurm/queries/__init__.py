"""What squeue, sacct, sinfo, scancel and scontrol read, and how they show it."""
