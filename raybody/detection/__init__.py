"""The pretrained front end: people, 2D keypoints and masks."""
