"""What a run tells its user: the run folder, progress, the result and its curves."""
