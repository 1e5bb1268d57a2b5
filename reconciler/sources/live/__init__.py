"""Ads from running daemons."""
