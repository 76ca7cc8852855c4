"""Our own networks that look at the photo: the finder, and the person network."""
