"""Fitting a profile: the probe, the fusion of scorers, and the choice of a fix."""
