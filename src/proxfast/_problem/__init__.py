"""The pipeline: from arguments to a checked problem, an engine and solutions."""
