"""Small, tested examples of plugging in your own code."""
