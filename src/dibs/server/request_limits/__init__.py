"""What keeps one caller from taking the server: limits on a request, and shares of the server's time."""
