"""Penalties, each a whole sweep at a time."""
