"""Fitting the weights of the scorers."""
