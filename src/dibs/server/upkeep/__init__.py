"""What the leader does by itself from time to time: the policy's housekeeping, and removing what is old."""
