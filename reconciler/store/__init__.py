"""Keeps the database: `writer` is for `run`, `history` for readers. See docs/database.md."""
