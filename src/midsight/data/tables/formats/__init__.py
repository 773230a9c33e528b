"""One adapter for each tool's format. `registry.py` lists them and says what an adapter is."""
