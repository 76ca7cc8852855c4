"""Scores of a model on a data set, beside trivial baselines."""
