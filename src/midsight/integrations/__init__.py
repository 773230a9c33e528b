"""The three frameworks and the server: thin layers over one reader."""
