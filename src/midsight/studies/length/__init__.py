"""What a model knows of length and position: word counts, a position readout, RoPE scaling."""
