"""Scores, verdicts, plots and the report."""
