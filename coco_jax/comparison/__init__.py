"""Compares runs: reads their folders, works out the statistics, and writes a report."""
