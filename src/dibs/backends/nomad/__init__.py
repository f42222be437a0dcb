"""Running work on Nomad. Start reading at `backend`."""
