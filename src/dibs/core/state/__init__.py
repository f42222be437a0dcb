"""The working copy of a site: what it holds, and how it is rebuilt, forked and emptied of finished work."""
