"""Samples to train and score on."""
