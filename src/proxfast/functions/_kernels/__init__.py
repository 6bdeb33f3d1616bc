"""The compiled side of the catalogue."""
