"""Serves the metrics, the JSON API and the status page, all made from the last finished cycle."""
