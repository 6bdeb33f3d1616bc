"""The loss as the engine sees it: evaluated, and minimised on a working set."""
