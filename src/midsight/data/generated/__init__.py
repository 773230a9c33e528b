"""Seeded tasks that need no file."""
