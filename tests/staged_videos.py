"""Real video files of stick figures, and stand-ins for the networks that know the truth."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from raybody.body.kinematics import mirrored
from raybody.body.model import open_body
from raybody.body.population import Prior
from raybody.geometry.boxes import bounding_box, centre_of, contains
from raybody.geometry.camera import R_CAMERA_FRONTAL, Camera, project
from raybody.geometry.rotations import (
    axis_angle_from_matrix,
    matrix_from_axis_angle,
    matrix_from_euler,
    unit,
)
from raybody.geometry.skeletons import JOINT, KEYPOINT_BONES, joints_named
from raybody.io.videos import encode_video
from raybody.shape.estimate import ShapeEstimate
from raybody.tracking.glimpses import Bodies, Glimpses
from raybody.tracking.options import TrackOptions
from raybody.tracking.tracker import track_video

RATE, SIZE = 30, (320, 180)
CAMERA, BETAS = Camera.for_image(*SIZE), np.zeros(10)
R_CAMERA_FLOOR = R_CAMERA_FRONTAL @ matrix_from_euler("x", [20])
CAMERA_ON_FLOOR = np.array([0, 2.8, 5.2])
LEGS_LEAN = np.radians(5)  # people stand with their hips ahead of their ankles
LEGS = joints_named("hip", "knee", "ankle", "foot")


@dataclass
class Actor:
    rotations: np.ndarray  # in the camera frame, like the translation
    translation: np.ndarray
    colour: tuple = (200, 30, 30)
    # The frames in which they are not there, or the networks make each mistake.
    absent: range = range(0)
    flipped: list = field(default_factory=list)
    legs_swapped: list = field(default_factory=list)
    lean_deg: float = 0  # that they add to the trunk, forwards
    shrunk: range = range(0)  # onto a part of the body

    @property
    def keypoints(self):
        return open_body().posed_keypoints(BETAS, self.rotations) + self.translation[:, None]


def acting(frames, path=((0, 0), (0, 0)), heading_deg=(0, 0), stride=0.0, punch=0.0, **traits):
    """Along a straight path on the floor, given as x and z."""
    body, times_s = open_body(), np.arange(frames) / RATE
    angles, swing = np.zeros((frames, 24, 3)), stride * np.sin(2 * np.pi * times_s)
    angles[:, JOINT["left_hip"], 0], angles[:, JOINT["right_hip"], 0] = swing, -swing
    angles[:, JOINT["left_shoulder"], 2], angles[:, JOINT["right_shoulder"], 2] = -1.2, 1.2
    angles[:, JOINT["right_shoulder"], 2] -= punch * np.exp(-(((times_s - 1) / 0.1) ** 2))
    angles[:, [JOINT["left_hip"], JOINT["right_hip"]], 0] += LEGS_LEAN
    angles[:, [JOINT["left_ankle"], JOINT["right_ankle"]], 0] -= LEGS_LEAN
    rotations = matrix_from_axis_angle(angles)
    rotations[:, 0] = matrix_from_euler("y", np.linspace(*heading_deg, frames)[:, None])
    places = np.insert(np.linspace(*path, frames), 1, 0, axis=1)
    places[:, 1] = -body.posed_feet(BETAS, rotations)[..., 1].min(axis=1)
    rotations[:, 0], pelvis = R_CAMERA_FLOOR @ rotations[:, 0], body.joints.at(BETAS)[0]
    return Actor(
        rotations, (pelvis + places - CAMERA_ON_FLOOR) @ R_CAMERA_FLOOR.T - pelvis, **traits
    )


def room(seed=0):
    blocks = np.random.default_rng(seed).integers(40, 220, (12, 40, 1), np.uint8).repeat(3, axis=2)
    return cv2.resize(blocks, (2 * SIZE[0], SIZE[1]), interpolation=cv2.INTER_NEAREST)


class Stage:
    """`backdrop` gives each frame's background. `noise` is in radians and in metres."""

    def __init__(self, *actors, backdrop=lambda frame: room(), noise=0.03):
        self.actors, self.searches, self._noise = actors, 0, noise
        self._rng, self._frame = np.random.default_rng(0), 0
        self._bodies = {}  # by the points that were seen
        self._pixels = [project(actor.keypoints, CAMERA) for actor in actors]
        frames = range(len(actors[0].rotations))
        self.video = encode_video(self._picture(frame, backdrop(frame)) for frame in frames)

    def track(self, **options):
        first = self._frame = round(options.get("start_s", 0) * RATE)

        def advance(done, _):
            self._frame = first + done

        return track_video(self.video, self, TrackOptions(**options), advance)

    def _picture(self, frame, backdrop):
        picture = backdrop[:, : SIZE[0]].copy()
        for actor, pixels in zip(self.actors, self._pixels, strict=True):
            if frame not in actor.absent:
                bones = pixels[frame][np.array(KEYPOINT_BONES)].astype(np.int32)
                cv2.polylines(picture, list(bones), False, actor.colour, 11)
        return picture

    def look(self, frame, boxes):
        """A box gives whoever is nearest to its middle, as long as somebody is in it."""
        there = [n for n, actor in enumerate(self.actors) if self._frame not in actor.absent]
        if boxes is None:
            self.searches += 1
            return [self._sighting(self.actors[number]) for number in there]
        centres = {n: centre_of(bounding_box(self._pixels[n][self._frame])) for n in there}
        answers = []
        for box in boxes:
            gaps = {
                number: np.linalg.norm(centre - centre_of(box))
                for number, centre in centres.items()
                if contains(box, centre)
            }
            nearest = min(gaps, key=gaps.get, default=0)
            answers.append(self._sighting(self.actors[nearest], score=float(bool(gaps))))
        return answers

    def _sighting(self, actor, score=1.0):
        body, frame = open_body(), self._frame
        errors = matrix_from_axis_angle(self._rng.normal(0, self._noise, (1, 24, 3)))
        rotations = actor.rotations[frame] @ errors
        translation = actor.translation[frame] * self._rng.normal(1, self._noise / 2)
        rotations[:, JOINT["spine1"]] @= matrix_from_euler("x", [actor.lean_deg])
        if frame in actor.shrunk:
            translation += 1.5 * actor.keypoints[frame].mean(axis=0)
        if frame in actor.legs_swapped:
            rotations[:, LEGS] = mirrored(rotations)[:, LEGS]
        if frame in actor.flipped:
            ray, rotations = unit(actor.keypoints[frame].mean(axis=0)), mirrored(rotations)
            rotations[0, 0] = (np.eye(3) - 2 * np.outer(ray, ray)) * (-1, 1, 1) @ rotations[0, 0]
        keypoints = body.posed_keypoints(BETAS, rotations[0]) + translation
        points = np.vstack([keypoints, body.posed_feet(BETAS, rotations[0]) + translation])[None]
        glimpse = Glimpses(
            points=project(points, CAMERA),
            confidence=np.full((1, 23), 0.8),
            hidden=np.zeros((1, 17), bool),
            depths_m=points[..., 2] - points[..., 2].mean(),
            bounds=np.array([[0, 0, *SIZE]]),
            frames=np.array([frame]),
            box=bounding_box(project(keypoints, CAMERA))[None] + np.array([-4, -4, 4, 4]),
            score=np.array([score]),
            pixels_per_m=CAMERA.focal_px / points[..., 2].mean(axis=1),
        )
        self._bodies[glimpse.points.tobytes()] = (
            keypoints,
            axis_angle_from_matrix(rotations[0]),
            0.7,
        )
        return glimpse, lambda: ShapeEstimate(body, BETAS, np.eye(10) / 2, Prior(BETAS, np.eye(10)))

    def lift(self, glimpses, camera, betas):
        rows = [self._bodies[points.tobytes()] for points in glimpses.points]
        return Bodies(*map(np.array, zip(*rows, strict=True)))
