"""What to do with the scores. One file and one line of `registry.py` for each fix."""
