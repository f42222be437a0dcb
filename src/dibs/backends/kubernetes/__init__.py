"""Running work on Kubernetes. Start reading at `backend`."""
