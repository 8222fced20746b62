"""weir's benchmark. scripts/bench builds what it needs and runs it."""
