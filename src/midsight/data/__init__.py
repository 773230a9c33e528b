"""Examples and documents, and where they come from."""
