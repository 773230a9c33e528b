"""How relevant is each document? One file and one line of `registry.py` for each scorer."""
