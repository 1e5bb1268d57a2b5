"""Reads idle jobs and their limits, and has the workers try them against slots."""
