"""Each study plans units of work, runs one unit, and sums up the stored results."""
