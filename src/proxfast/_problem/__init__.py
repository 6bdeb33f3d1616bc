"""From checked arguments to solutions, for data in memory."""
