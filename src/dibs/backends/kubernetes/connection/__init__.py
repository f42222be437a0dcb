"""Reaching the API server: who we are to it, requests, and watches."""
