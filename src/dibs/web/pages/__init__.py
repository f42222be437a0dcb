"""One module for each page or group of pages. Each that has a `router` is served."""
