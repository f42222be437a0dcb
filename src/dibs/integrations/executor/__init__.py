"""`dibs.Executor`: Python calls as jobs. Every job imports this package, so it stays empty."""
