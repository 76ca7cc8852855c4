import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raybody.cli.lift import lift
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


def declaring(names, spelling=str):
    values = np.ravel([POINTS.get(name, [9, 9, 1]) for name in names]).tolist()
    return {
        "annotations": [{"category_id": 7, "keypoints": values}],
        "categories": [
            {"id": 1, "name": "dog"},
            {"id": 7, "name": "person", "keypoints": [*map(spelling, names)]},
        ],
    }


@pytest.mark.parametrize(
    "document",
    [
        {"images": [{"id": 1, "width": 9, "height": 9}], "annotations": [{"keypoints": COCO}]},
        [{"image_id": 1, "keypoints": COCO, "score": 0.9}],
        {"keypoints": [*POINTS.values()]},
        {"keypoints": np.transpose([*POINTS.values()]).tolist()},
        declaring(sorted(KEYPOINT_NAMES)),
        declaring(BODY_25, lambda name: name.replace("left_", "L").replace("right_", "Right ")),
        declaring(KEYPOINT_NAMES, lambda name: str(KEYPOINT_NAMES.index(name) + 1)),
        openpose(BODY_25),
        openpose([name for name in BODY_25[:19] if name != "mid_hip"]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_form_gives_coco_s_order(document, encoding):
    (person,) = parse_keypoints(json.dumps(document).encode(encoding), "a.json")
    assert person.keypoints.ravel().tolist() == COCO


def test_a_category_may_lack_the_face():
    (person,) = parse_keypoints(json.dumps(declaring(KEYPOINT_NAMES[:4:-1])).encode(), "a.json")
    assert person.keypoints.ravel().tolist() == [0] * 15 + COCO[15:]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (declaring(KEYPOINT_NAMES, lambda name: name.replace("ankle", "foot")), "left_ankle"),
        (declaring([*KEYPOINT_NAMES, "left_hip"]), "left_hip twice"),
        ({"keypoints": np.ravel([*POINTS.values()], "F").tolist()}, "a confidence of 30"),
    ],
)
def test_an_order_that_cannot_be_told_is_refused(document, cause):
    with pytest.raises(RaybodyError, match=cause):
        list(parse_keypoints(json.dumps(document).encode(), "a.json"))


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
        assert list(parse_keypoints(json.dumps(document).encode(), "a.json")) == []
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


def test_lift_s_memory_grows_by_less_than_ten_times_the_file(photos, tmp_path):
    label = json.loads((photos.parent / "annotations.json").read_text())["annotations"][0]

    def peak_bytes(people):
        (path := tmp_path / f"{people}.json").write_text(json.dumps([label] * people))
        tracemalloc.start()
        try:
            lift([str(path)], out=f"{path}.out")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak_bytes(2300) - peak_bytes(300) < 10 * 2000 * len(json.dumps(label))
    assert len(json.loads((tmp_path / "2300.json.out").read_text())) == 2300
