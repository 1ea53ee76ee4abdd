"""The compiled loop, its rules and its row access. Knows only arrays."""
