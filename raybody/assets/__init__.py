"""Files that ship with raybody. docs/assets.md says how each one is rebuilt."""

from pathlib import Path

_FOLDER = Path(__file__).parent

OPEN_BODY = _FOLDER / "open_body.npz"
CONFIDENCE = _FOLDER / "confidence.json"
CLOTHES = _FOLDER / "clothes.json"
SURVEY = _FOLDER / "survey.json"
POSE_SET = _FOLDER / "cmu_poses.npz"
WEIGHTS = _FOLDER / "weights"
