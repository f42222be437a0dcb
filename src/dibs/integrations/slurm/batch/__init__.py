"""From a script and its options to a job."""
