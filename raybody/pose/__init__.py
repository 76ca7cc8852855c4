"""3D pose from 2D keypoints."""
