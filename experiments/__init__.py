"""Entry points for the experiments of the papers."""
