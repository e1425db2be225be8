"""Trained policies: loading, evaluating, filming and exporting them."""
