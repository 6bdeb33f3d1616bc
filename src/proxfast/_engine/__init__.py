"""The path loop, its working set and its certificate."""
