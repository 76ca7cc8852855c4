import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raybody.errors import RaybodyError
from raybody.geometry.skeletons import KEYPOINT_NAMES
from raybody.pose.keypoint_files import parse_keypoints

BODY_25 = [
    "nose",
    "neck",
    "right_shoulder",
    "right_elbow",
    "right_wrist",
    "left_shoulder",
    "left_elbow",
    "left_wrist",
    "mid_hip",
    "right_hip",
    "right_knee",
    "right_ankle",
    "left_hip",
    "left_knee",
    "left_ankle",
    "right_eye",
    "left_eye",
    "right_ear",
    "left_ear",
    "toe",
    "toe",
    "heel",
    "toe",
    "toe",
    "heel",
]
POINTS = {name: [number, 2 * number, 1] for number, name in enumerate(KEYPOINT_NAMES)}
COCO = np.ravel([*POINTS.values()]).tolist()


def openpose(names):
    values = np.ravel([POINTS.get(name, [9, 9, 1]) for name in names]).tolist()
    return {"version": 1.3, "people": [{"pose_keypoints_2d": values}]}


@pytest.mark.parametrize(
    "document",
    [
        {"images": [{"id": 1, "width": 9, "height": 9}], "annotations": [{"keypoints": COCO}]},
        [{"image_id": 1, "keypoints": COCO, "score": 0.9}],
        {"keypoints": [*POINTS.values()]},
        openpose(BODY_25),
        openpose([name for name in BODY_25[:19] if name != "mid_hip"]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_form_gives_coco_s_order(document, encoding):
    (person,) = parse_keypoints(json.dumps(document).encode(encoding), "a.json")
    assert person.keypoints.ravel().tolist() == COCO


@given(
    st.recursive(
        st.none() | st.integers() | st.text(max_size=2),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(
                st.sampled_from(["people", "annotations", "keypoints", "images"]), inner
            )
        ),
    )
)
def test_other_json_is_refused_by_name_or_holds_nobody(document):
    try:
        assert parse_keypoints(json.dumps(document).encode(), "a.json") == []
    except RaybodyError as error:
        assert "a.json" in str(error)


def test_lift_gives_what_the_python_api_gives(run, model, photos):
    path = photos.parent / "annotations.json"
    rows = json.loads(run("raybody", "lift", path, "--method=multiview").stdout)
    labels = json.loads(path.read_text())["annotations"]
    assert [row["image_id"] for row in rows] == [label["image_id"] for label in labels]
    row, label = next(pair for pair in zip(rows, labels, strict=True) if not pair[0]["error"])
    direct = model.lift(np.reshape(label["keypoints"], (1, 17, 3)), "multiview")
    assert np.allclose(row["keypoints_3d"], direct[0], atol=1e-3)
