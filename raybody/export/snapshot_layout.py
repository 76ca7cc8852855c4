"""Our rendered people in People Snapshot's layout, to try phase 2 without the licence."""

import io
import pickle
from collections.abc import Iterator

import h5py
import numpy as np

from raybody.geometry.rotations import axis_angle_from_matrix
from raybody.geometry.skeletons import COCO_FROM_OPENPOSE_18, SHOULDER_KEYPOINTS
from raybody.io.storage import Folder
from raybody.io.videos import encode_video
from raybody.rendering.scene import Render
from raybody.synthesis.filming import FilmedPerson, Filming


def write_people_snapshot(filming: Filming, count: int, size: int, out: Folder) -> Iterator[None]:
    """Yields after each subject. Every sixth has no sport sequence, as some real ones have none."""
    for number in range(count):
        rng = filming.rng(number)
        subject = filming.subject(number % 2 == 1, rng)
        for sequence, outfit in filming.wardrobe(rng).items():
            if sequence != "sport" or number % 6 != 5:
                name = f"{subject.gender}-{number // 2 + 1}-{sequence}"
                renders = list(filming.turn_around(subject, outfit, size + size % 2, rng))
                _write_sequence(renders, subject, name, out / name)
        yield


def _write_sequence(renders: list[Render], subject: FilmedPerson, name: str, out: Folder) -> None:
    camera, (height, width) = renders[0].camera, renders[0].mask.shape
    keypoints = np.ones((len(renders), 18, 3), np.float32)
    keypoints[:, COCO_FROM_OPENPOSE_18, :2] = [render.keypoints_2d for render in renders]
    keypoints[:, 1, :2] = [
        render.keypoints_2d[SHOULDER_KEYPOINTS].mean(axis=0) for render in renders
    ]
    padded = [renders[0], *renders]  # the real files can have more poses than frames
    out.write(f"{name}.mp4", encode_video(render.image for render in renders))
    out.write("keypoints.hdf5", _hdf5(keypoints=keypoints.reshape(len(renders), -1)))
    out.write("masks.hdf5", _hdf5(masks=np.array([render.mask for render in renders], np.int8)))
    poses = _hdf5(
        pose=np.array([axis_angle_from_matrix(r.local_rotations).ravel() for r in padded], "f4"),
        trans=np.array([render.translation for render in padded], np.float32),
        betas=subject.betas.astype(np.float32),
    )
    out.write("reconstructed_poses.hdf5", poses)
    pickles = {
        "camera.pkl": {
            "camera_f": np.full(2, camera.focal_px),
            "camera_c": np.array(camera.centre_px),
            "camera_k": np.zeros(5),
            "camera_t": np.zeros(3),
            "camera_rt": np.zeros(3),
            "width": width,
            "height": height,
        },
        "consensus.pkl": {
            "betas": subject.betas,
            "v_personal": np.zeros_like(subject.body.vertices.template),
            "body_model": subject.body.id,  # not in the real files, whose betas are always SMPL's
        },
    }
    for file_name, fields in pickles.items():
        out.write(file_name, pickle.dumps(fields, protocol=2))


def _hdf5(**arrays: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, compression="lzf")
    return buffer.getvalue()
