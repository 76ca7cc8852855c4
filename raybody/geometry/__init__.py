"""Rotations, cameras and skeletons."""
