"""The shell around the pure core: devices, the seed axis, collection, evaluation, the loop."""
