"""From a raw reply to its final answer to a score."""
