"""Labelling folders on Ray Data."""
