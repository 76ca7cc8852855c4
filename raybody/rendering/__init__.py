"""Synthetic people: garments, scenes and a rasteriser."""
