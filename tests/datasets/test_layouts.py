import json
import shutil
from itertools import chain

import numpy as np
import pytest
import scipy.io
from scipy.spatial.transform import Rotation

from raybody.body.family import BodyFamily
from raybody.body.kinematics import pose_skeleton
from raybody.datasets.clips import Sampling
from raybody.datasets.layouts import describe, open_data
from raybody.errors import BodyError, RaybodyError
from raybody.geometry.camera import project
from raybody.geometry.skeletons import KEYPOINT, LIMB_KEYPOINTS
from raybody.io import videos
from raybody.io.images import encode_image, load_image
from raybody.io.storage import open_folder
from raybody.samples.shape import ShapeEncoder
from raybody.samples.sources import Clips, Mixture, Renders, recorded_frames
from raybody.samples.truth import Frame
from raybody.synthesis.renders import RenderConfig
from raybody.weights import Weights

OPEN = BodyFamily.open(None)


def test_our_surreal_files_have_the_real_ones_quirks(surreal):
    """By SURREAL's own published conventions, and none of the reader's."""
    path = next(surreal.rglob("200_02_c0001_info.mat"))
    info = scipy.io.loadmat(path)
    assert [info[key].shape for key in ("shape", "joints2D", "zrot", "camLoc")] == [
        (10, 9), (2, 24, 9), (9, 1), (3, 1),
    ]  # fmt: skip
    world = info["joints3D"][..., 0].T
    camera = (world - info["camLoc"].T) @ np.array([[0, 0, -1], [0, 1, 0], [-1, 0, 0]]).T
    pixels = 600 * camera[:, :2] / camera[:, 2:] + (160, 120)
    assert abs(pixels - info["joints2D"][..., 0].T).max() <= 0.51

    rotations = Rotation.from_rotvec(info["pose"][:, 0].reshape(24, 3)).as_matrix()
    turn = Rotation.from_euler("x", np.pi / 2) * Rotation.from_euler("z", info["zrot"][0, 0])
    rotations[0] = turn.as_matrix() @ rotations[0]
    assert info["gender"][0, 0] == 1
    posed = pose_skeleton(OPEN.by_gender["male"].joints.at(info["shape"][:, 0]), rotations).joints
    assert np.allclose(posed - posed[0], world - world[0], atol=1e-4)

    parts = scipy.io.loadmat(str(path).replace("info", "segm"))["segm_1"]
    assert parts[tuple(np.round(pixels[:, ::-1]).astype(int).T)].astype(bool).mean() > 0.9


def test_surreal_is_read_unmirrored_and_without_its_broken_subjects(surreal, model):
    data = open_data(str(surreal))
    assert describe(data) == "raybody's renders in SURREAL's layout"
    assert [len(data.split(name)) for name in ("train", "val", "test")] == [7, 1, 2]
    assert list(data.left_out) == ["data/cmu/train/run2/18_01/18_01_c0001.mp4"]
    recordings = [clip.open() for clip in data.clips]
    assert {recording.frame_count for recording in recordings} == {1, 5, 9}
    gaps, swapped_gaps = [], []
    for recording in recordings:
        motion, keypoints = recording.motion, recording.keypoints[0, :, :2]
        left_knee = project(motion.joints[0, 4], motion.camera)
        assert np.allclose(left_knee, keypoints[KEYPOINT["left_knee"]], atol=0.51)
        ((_, image),) = recording.decode([0])
        for person in model.predict(image)[:1]:
            found, true = person.keypoints_2d[LIMB_KEYPOINTS], keypoints[LIMB_KEYPOINTS]
            gaps.append(abs(found - true).mean())
            swapped_gaps.append(abs(found - true.reshape(6, 2, 2)[:, ::-1].reshape(12, 2)).mean())
    assert np.median(gaps) < 4 and np.median(gaps) < 0.6 * np.median(swapped_gaps)


def test_a_pass_decodes_each_video_once_and_takes_every_third_frame(surreal, monkeypatch):
    source = Clips.surveyed(open_data(str(surreal)).split("train"), OPEN, Sampling(every=3))
    decoded, decode = [], videos.decode_frames
    monkeypatch.setattr(videos, "decode_frames", lambda v, w: decoded.append(v) or decode(v, w))
    frames = list(source.frames((0,), 0, pytest.fail))
    assert len(decoded) == len(set(decoded)) == 7
    assert len(frames) == round(source.pass_size) == 5 * 3 + 2 + 1


def test_renders_are_mixed_in_at_the_chosen_share(surreal, body):
    clips = Clips.surveyed(open_data(str(surreal)).split("train"), OPEN, Sampling())
    mixture = Mixture(clips, Renders(body, RenderConfig("train", 64)), share=0.25)
    widths = [frame.image.shape[1] for frame in mixture.frames((0,), 0, pytest.fail)]
    assert widths.count(320) == 51 and widths.count(64) == 17


def test_clips_are_not_called_damaged_on_a_node_that_lacks_their_folder(surreal, tmp_path):
    folder = shutil.copytree(surreal, tmp_path / "data")
    source = Clips.surveyed(open_data(str(folder)).split("train"), OPEN, Sampling())
    shutil.rmtree(folder)
    with pytest.raises(RaybodyError, match="a folder that every node mounts"):
        list(source.frames((0,), 0, pytest.fail))


def test_damaged_clips_are_skipped_and_named(surreal, tmp_path, run):
    folder = shutil.copytree(surreal, tmp_path / "data")
    video, info, gone = (
        next(folder.rglob(f"*{n}")) for n in ("200_01*4", "200_02*o.mat", "200_05*4")
    )
    video.write_bytes(video.read_bytes()[:2000])
    info.write_bytes(info.read_bytes()[:300])
    gone.unlink()
    faults = {}
    source = Clips.surveyed(open_data(str(folder)).split("train"), OPEN, Sampling(every=9))
    assert len(list(source.frames((0,), 0, faults.__setitem__))) == 4 and len(faults) == 2
    lines = [
        " ".join(line.split()) for line in run("raybody", "inspect", folder).stdout.splitlines()
    ]
    assert {"clips 9", "splits train 6, test 2, val 1", "faults 4"} <= set(lines)
    assert any("200_05_c0001.mp4: Its .mp4 is missing" in line for line in lines)


def test_the_real_surreal_needs_smpl(surreal, tmp_path, smpl_folder):
    folder = shutil.copytree(next(surreal.rglob("200_02")), tmp_path / "200_02")
    info = scipy.io.loadmat(path := next(folder.glob("*info.mat")))
    scipy.io.savemat(path, {k: v for k, v in info.items() if k[0] != "_" and k != "body_model"})
    data = open_data(str(folder))
    assert describe(data) == "SURREAL"
    with pytest.raises(BodyError, match="Give --body"):
        Clips.surveyed(data.clips, OPEN, Sampling())
    smpl = BodyFamily.open(str(smpl_folder))
    frame = next(Clips.surveyed(data.clips, smpl, Sampling()).frames((0,), 0, pytest.fail))
    true = smpl.by_gender["male"].vertices.at(info["shape"][:, 0])
    assert np.ptp(smpl.target.vertices.at(frame.label.betas) - true, axis=0).max() < 1e-4


def test_people_snapshot_on_s3(snapshot, bucket, model):
    for file in open_folder(snapshot).files():
        open_folder(bucket).write(f"public/{file.name}", (snapshot / file.name).read_bytes())
    clips = open_data(bucket).clips
    assert [(clip.subject, clip.outfit) for clip in clips[:2]] == [
        ("female-1", "plaza"), ("female-1", "sport"),
    ]  # fmt: skip
    recording = clips[1].open()
    assert recording.shape.resolve(OPEN).body == OPEN.by_gender["female"]
    ((_, image),) = recording.decode([0])
    assert abs(model.predict(image)[0].keypoints_2d - recording.keypoints[0, :, :2]).mean() < 5


def test_ssp3d(tmp_path, photos, model):
    name = "ski_vid_001_clip_000_person_001_frame_000029.png"
    pixels = load_image(photos / "skier.jpg")
    open_folder(tmp_path).write(f"ssp_3d/images/{name}", encode_image(pixels, "PNG"))
    joints = np.insert(model.predict(pixels)[0].keypoints_2d, 2, 0.9, axis=1)
    labels = {"fnames": [name, "gone.png"], "genders": ["f", "m"], "shapes": np.ones((2, 10))}
    np.savez(tmp_path / "ssp_3d/labels.npz", **labels, joints2D=[joints, joints])
    data = open_data(str(tmp_path))
    (clip,) = data.clips
    recording = clip.open()
    assert (data.layout, clip.subject) == ("SSP-3D", "ski_vid_001_clip_000_person_001")
    assert recording.shape.gender == "female" and len(data.left_out) == 1
    encoder = ShapeEncoder.of(Weights.open())
    framed, found = map(encoder.inputs, [*recorded_frames(recording, [0]), Frame(pixels)])
    assert framed[0].any() and abs(framed[0][0].astype(int) - found[0][0]).mean() < 12


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_subject_folders_with_a_scan(tmp_path, photos, snapshot, body, encoding):
    folder = open_folder(tmp_path)
    folder.write("Ann B/coat/day 1/A.JPG", (photos / "skier.jpg").read_bytes())
    folder.write("Ann B/sport/turn.MOV", next(snapshot.rglob("*.mp4")).read_bytes())
    folder.write("Ann B/sport/._turn.MOV", b"\0\5")
    scan = json.dumps({"Betas": [[0.5] * 10], "body_model": body.id}, indent=1)
    folder.write("Ann B/betas.json", scan.replace("\n", "\r\n").encode(encoding))
    data = open_data(str(tmp_path))
    assert [(clip.outfit, clip.open().frame_count) for clip in data.clips] == [
        ("coat", 1),
        ("sport", 6),
    ]
    source = Clips.surveyed(data.clips, OPEN, Sampling())
    frames = list(chain.from_iterable(source.frames_of(clip, pytest.fail) for clip in data.clips))
    assert len(frames) == 7 and all((frame.label.betas == 0.5).all() for frame in frames)


@pytest.mark.parametrize(
    ("scan", "cause"),
    [
        ('{"betas": [1, 2,]}', "not JSON at line 1"),
        ("[1, 2]", 'no list of numbers called "betas"'),
        ('{"betas": [1, 2], "gender": "f"}', "10 or more"),
        (json.dumps({"betas": [0] * 10}), "which body model"),
    ],
)
def test_a_bad_scan_is_refused(tmp_path, scan, cause):
    open_folder(tmp_path).write("a/sport/1.jpg", b"x")
    open_folder(tmp_path).write("a/betas.json", scan.encode())
    with pytest.raises(RaybodyError, match=cause):
        open_data(str(tmp_path))


def test_a_wrong_folder_is_shown_the_layouts(photos):
    with pytest.raises(RaybodyError, match=r"(?s)01_01_c0001_info\.mat.*SUBJECT/OUTFIT/"):
        open_data(str(photos))
