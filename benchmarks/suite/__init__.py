"""The asv suite: our own times, peak memory and iteration counts."""
