"""Measurements of speed, each a set of ratios within one run."""
