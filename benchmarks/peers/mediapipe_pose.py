"""Runs in mediapipe's own environment. Prints each photo's CPU seconds and COCO keypoints."""

import json
import sys
import time

import cv2
import mediapipe
import numpy as np

COCO = (0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28)

pose = mediapipe.solutions.pose.Pose(
    static_image_mode=True, model_complexity=1, enable_segmentation=True
)
results = []
for path in sys.argv[1:]:
    started = time.process_time()
    pixels = np.asarray(cv2.imread(path, cv2.IMREAD_COLOR_RGB))
    found, (height, width) = pose.process(pixels).pose_landmarks, pixels.shape[:2]
    points = found and [(found.landmark[n].x * width, found.landmark[n].y * height) for n in COCO]
    results.append({"seconds": time.process_time() - started, "keypoints": points})
print(json.dumps(results))
