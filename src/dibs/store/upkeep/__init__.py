"""Looking after a site's database as a whole."""
