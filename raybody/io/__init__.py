"""Storage, claims, downloads, and the decoding of images, videos and pickles."""
