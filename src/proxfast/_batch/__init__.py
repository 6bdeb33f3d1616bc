"""Many problems in memory, which share what they can."""
