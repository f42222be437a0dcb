"""Several servers on one database. One leads; the others control jobs for it and pass requests on to it."""
