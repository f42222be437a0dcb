"""Services as people ask for them, and as JSON."""
