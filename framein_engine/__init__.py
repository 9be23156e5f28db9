"""Shot in, take out: read, plan, condition, generate, finish."""
