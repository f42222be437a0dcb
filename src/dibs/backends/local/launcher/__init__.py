"""The one process that starts, signals and watches jobs.

It forks once per job, so it uses only the standard library, and little of that. It keeps nothing that is not
also in the spool, so it may be killed at any moment.
"""
