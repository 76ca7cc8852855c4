"""Results in forms for people and other programs."""

PREVIEW_SUFFIX = ".preview.jpg"
