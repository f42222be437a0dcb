"""Who goes next, where it runs and who gives way. Start reading at `passes.schedule`."""
