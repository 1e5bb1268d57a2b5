"""Processes that can be killed alone, and how many of them run at once."""
