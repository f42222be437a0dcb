"""A site of 1,000 nodes and 100,000 jobs: a real server, with a stand-in for its cluster."""
