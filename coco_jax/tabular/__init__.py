"""Tabular Q-learning on the CoCo paper's grid worlds."""
