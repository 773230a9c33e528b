"""Words, numbers and word overlap."""
