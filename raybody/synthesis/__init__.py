"""Rendered people, clips and projected poses."""
