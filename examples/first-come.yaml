# First come, first served, with EASY backfill: what most batch systems do before they are tuned.
# Compare with it: dibs simulate FILE --against examples/first-come.yaml
scheduling: {order: fifo}
