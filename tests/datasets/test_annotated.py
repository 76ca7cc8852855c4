import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from raybody.datasets import packed
from raybody.datasets.annotated_photos import open_annotated
from raybody.datasets.decoding import decode_mask, encode_mask
from raybody.datasets.model_labels import ModelLabels, PhotoLabels
from raybody.errors import AnnotationError, RaybodyError
from raybody.geometry.skeletons import KEYPOINT
from raybody.io.storage import open_folder
from raybody.perception.framing import State
from raybody.samples.annotated import people_of
from raybody.training.perception_data import PerceptionData

VOC_XML = """<annotation>
<object><name>dog</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>30</xmax><ymax>30</ymax></bndbox>
</object><object><name>person</name><difficult>0</difficult>
<bndbox><xmin>41</xmin><ymin>11</ymin><xmax>80</xmax><ymax>110</ymax></bndbox></object>
<object><name>person</name><difficult>1</difficult>
<bndbox><xmin>90</xmin><ymin>9</ymin><xmax>99</xmax><ymax>29</ymax></bndbox></object></annotation>"""


def picture(pixels, kind="JPEG"):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind)
    return file.getvalue()


def subjects(data):
    drawn = people_of(data)
    return list(drawn.frames_at(np.arange(len(drawn.entries)), None, pytest.fail))


def write_voc(folder):
    indices = np.zeros((120, 100), np.uint8)
    indices[8:112, 38:82], indices[12:108, 42:78] = 255, 2
    folder.write("VOC/Annotations/a.xml", VOC_XML.encode())
    folder.write("VOC/JPEGImages/a.jpg", picture(np.zeros((120, 100, 3), np.uint8)))
    folder.write("VOC/SegmentationObject/a.png", picture(indices, "PNG"))


@pytest.fixture
def coco(photos, tmp_path):
    shutil.copytree(photos.parent, tmp_path / "coco")
    labels = json.loads((path := tmp_path / "coco/annotations.json").read_text())
    for image in labels["images"]:
        image["width"], image["height"] = Image.open(path.parent / image["file_name"]).size
        image["split"] = "train2017"
    path.write_text(json.dumps(labels))
    return path


def test_voc_on_s3_gives_boxes_masks_and_what_is_not_people(bucket):
    write_voc(open_folder(bucket))
    (photo,) = data = open_annotated(bucket)
    assert photo.people[0].box == (40, 10, 80, 110) and photo.not_people == [(0, 0, 30, 30)]
    assert len(photo.people) == len(photo.unsure) == 1 and photo.lists_everyone
    mask = decode_mask(data.folder, photo, photo.people[0])
    assert mask[60, 40:80].all() and mask[60].sum() == 40 * 255  # to the middle of the outline


def test_lsp_s_joints_get_coco_s_names_and_its_face_stays_unknown(tmp_path):
    joints = np.dstack([np.column_stack([np.arange(14) * 5 + 20, np.arange(14) * 9, np.ones(14)])])
    joints[6, 2] = 0  # the right wrist
    savemat(tmp_path / "joints.mat", {"joints": np.dstack([joints, joints])})
    for name in "ab":
        open_folder(tmp_path).write(f"images/{name}.jpg", picture(np.zeros((140, 120, 3), "u1")))
    person = subjects(open_annotated(str(tmp_path)))[0].subject
    assert person.points[KEYPOINT["right_ankle"]].tolist() == [20.5, 0.5]
    assert person.points[KEYPOINT["left_wrist"]].tolist() == [75.5, 99.5]
    assert np.isnan(person.points[KEYPOINT["right_wrist"]]).all()
    assert person.states[KEYPOINT["nose"]].all()
    assert person.states[KEYPOINT["left_knee"], [State.VISIBLE, State.HIDDEN]].all()


def test_squashed_and_packed_copies_of_coco_keep_their_labels_in_place(coco, tmp_path):
    def places(data):
        return np.array([one.subject.points / one.bounds[2:] for one in subjects(data)])

    data = open_annotated(str(coco))
    packed.write(data, open_folder(tmp_path / "packed"), longest_side=300, quality=70)
    expected, shape = places(data), subjects(data)[0].image.shape
    for path in coco.parent.glob("photos/*"):
        Image.open(path).resize((256, 256)).save(path)
    for copy in (data, open_annotated(str(tmp_path / "packed"))):
        assert np.allclose(places(copy), expected, atol=0.004, equal_nan=True)
        height, width, _ = subjects(copy)[0].image.shape
        assert width / height == pytest.approx(shape[1] / shape[0], rel=0.01)


def test_a_photo_that_is_missing_is_skipped_and_named(coco):
    (coco.parent / "photos/skier.jpg").unlink()
    people, faults = people_of(open_annotated(str(coco))), {}
    frames = list(people.frames_at(np.arange(len(people.entries)), None, faults.__setitem__))
    assert frames and list(faults) == ["photos/skier.jpg"]


def test_model_labels_fill_gaps_and_replace_nothing(tmp_path):
    write_voc(open_folder(tmp_path))
    (photo,) = open_annotated(str(tmp_path))
    taught = PhotoLabels(masks={0: encode_mask(np.eye(4) > 0)}, missing=[(1, 2, 3, 4)])
    (tmp_path / "labels.gz").write_bytes(ModelLabels(photos={"a.jpg": taught}).to_bytes())
    labels = ModelLabels.open(str(tmp_path / "labels.gz"))
    assert labels.added_to(photo) == photo
    photo.people[0].mask, photo.lists_everyone = None, False
    first, second = labels.added_to(photo).people
    assert first.mask == taught.masks[0] and second.box == (1, 2, 3, 4)


def test_test_photos_are_never_trained_on(coco):
    labels = json.loads(coco.read_text())
    for number, image in enumerate(labels["images"]):
        image["split"] = "val2017" if number else "train2017"
    coco.write_text(json.dumps(labels))
    data = PerceptionData.open((str(coco),), (), 0, (), None)
    assert len(data.training[0]) + len(data.held_out[0]) == 1
    labels["images"][0]["split"] = "test2017"
    coco.write_text(json.dumps(labels))
    with pytest.raises(RaybodyError, match="only test photos"):
        PerceptionData.open((str(coco),), (), 0, (), None)


def test_coco_s_own_validation_file_is_known_by_its_name(coco):
    labels = json.loads(coco.read_text())
    for image in labels["images"]:
        image.pop("split", None)
    (named := coco.with_name("person_keypoints_val2017.json")).write_text(json.dumps(labels))
    assert {photo.split for photo in open_annotated(str(named))} == {"val2017"}


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:500], "Unterminated|Expecting"),
        (lambda text: text.replace('"bbox"', '"box"'), "bbox: Field required"),
        (lambda text: text.replace('"images"', '"pictures"'), "images: Field required"),
        (lambda text: text.replace("photos/", "elsewhere/"), "photos that are not there"),
    ],
)
def test_a_bad_coco_file_is_named_with_its_cause(coco, damage, cause):
    coco.write_text(damage(coco.read_text()))
    with pytest.raises(AnnotationError, match=rf"annotations\.json .*({cause})"):
        open_annotated(str(coco))


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("VOC/Annotations/a.xml", VOC_XML[:99], r"a\.xml is not Pascal VOC's XML"),
        ("VOC/Annotations/a.xml", VOC_XML.replace("<xmin>1<", "<xmin>99<"), "ends before it"),
        ("joints.mat", "junk", r"joints\.mat is not LSP's"),
        ("notes.txt", "", "holds no labels that raybody knows"),
    ],
)
def test_other_bad_files_are_named(tmp_path, name, contents, message):
    open_folder(tmp_path).write(name, contents.encode())
    with pytest.raises(AnnotationError, match=message):
        open_annotated(str(tmp_path))
