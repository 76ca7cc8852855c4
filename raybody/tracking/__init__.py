"""From the people in each frame of a video, to tracks with one shape and smooth motion."""
