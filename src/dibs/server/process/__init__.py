"""The server as a process: its flags, sockets, probes and log, and giving up root."""
