"""Adult Anny bodies, in SMPL's T-pose and skeleton, fitted to the people of ANSUR II."""

from dataclasses import dataclass
from pathlib import Path

import anny
import numpy as np
import torch
import trimesh
from jaxtyping import Float, Int

from raybody.body.kinematics import local_from_global, pose_skeleton
from raybody.body.measurements import MeasurementName, Tape
from raybody.datasets.ansur import read_survey
from raybody.export.rig import BONE_NAMES
from raybody.geometry.rotations import matrix_from_6d, matrix_from_euler, rotation_between
from raybody.geometry.skeletons import JOINT, JOINT_NAMES, KEYPOINT_NAMES, MIRRORED_JOINTS, SIDES

# A leading "-" stands for a left and a right change that move together.
_CHANGES = (
    "measure-bust-circ", "measure-underbust-circ", "measure-waist-circ", "measure-hips-circ",
    "measure-thigh-circ", "measure-knee-circ", "measure-calf-circ", "measure-upperarm-circ",
    "measure-neck-circ", "measure-shoulder-dist", "measure-upperarm-length",
    "measure-lowerarm-length", "measure-upperleg-height", "measure-lowerleg-height",
    "measure-napetowaist-dist", "torso-scale-horiz", "torso-scale-depth", "torso-vshape",
    "hip-scale-horiz", "hip-scale-depth", "buttocks-volume", "stomach-pregnant", "head-fat",
    "neck-double", "-upperarm-fat", "-lowerarm-fat", "-upperleg-fat", "-lowerleg-fat",
)  # fmt: skip
_FINGERS = ("Thumb", "Index", "Middle", "Ring", "Pinky")
# smplx reads these landmarks from fixed vertex ids, under its own names.
_LANDMARKS = {
    "nose": "nose", "leye": "left_eye", "reye": "right_eye", "lear": "left_ear",
    "rear": "right_ear", "LBigToe": "left_big_toe", "RBigToe": "right_big_toe",
    "LSmallToe": "left_small_toe", "RSmallToe": "right_small_toe",
    "LHeel": "left_heel", "RHeel": "right_heel",
}  # fmt: skip
_R_SMPL_ANNY = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_COLLAR_RAISE_DEGREES = 18
_ADULT_AGES = (0.68, 0.9)  # on Anny's scale, where 2/3 is a young adult and 1 is old
_SURVEYED: tuple[MeasurementName, ...] = (
    "height_cm", "chest_cm", "waist_cm", "hip_cm", "thigh_cm", "upper_arm_cm",
    "inseam_cm", "arm_length_cm", "shoulder_width_cm", "mass_kg",
)  # fmt: skip
_TOLERANCE = np.array([0.3, 0.7, 0.7, 0.7, 0.7, 0.7, 0.5, 0.7, 0.7, 1.5])  # cm, and kg


@dataclass(frozen=True)
class TPosed:
    vertices: Float[np.ndarray, "bodies vertices 3"]
    joints: Float[np.ndarray, "bodies 24 3"]
    keypoints: Float[np.ndarray, "bodies 17 3"]


class AnnyBodies:
    """Parameters are Anny's phenotypes (gender, age, muscle, weight, height), then _CHANGES."""

    def __init__(self) -> None:
        self._model = model = anny.Anny(rig="mixamo", local_changes="default")
        self._bones = [label.removeprefix("mixamorig:") for label in model.bone_labels]
        self._joint_bones = [self._bones.index(name) for name in BONE_NAMES]
        rest = model()
        mesh = trimesh.Trimesh(rest["rest_vertices"][0], model.faces, process=False)
        # The skin is the largest piece; the others are the eyes and tongue.
        self._skin = np.sort(max(trimesh.graph.connected_components(mesh.edges), key=len))
        faces = mesh.faces[np.isin(mesh.faces[:, 0], self._skin)]
        self.faces = np.searchsorted(self._skin, faces)
        self.weights = self._smpl_weights(mesh.vertices[self._skin])

        coco = anny.KeypointsRegressor.coco(model)
        regressor = dict(zip(coco.labels, coco.regression_weights.numpy(), strict=True))
        keypoints = np.stack([regressor[name][self._skin] for name in KEYPOINT_NAMES])
        self._keypoint_regressor = keypoints / keypoints.sum(axis=1, keepdims=True)
        places = {key: regressor[name] @ mesh.vertices for key, name in _LANDMARKS.items()}
        for side in SIDES:
            for finger in _FINGERS:
                tip = self._bones.index(f"{side.title()}Hand{finger}3")
                places[side[0] + finger.lower()] = rest["rest_bone_tails"][0, tip].numpy()
        self.landmarks = {
            name: np.linalg.norm(mesh.vertices[self._skin] - place, axis=1).argmin()
            for name, place in places.items()
        }

    def t_posed(self, parameters: Float[np.ndarray, "bodies parameters"]) -> TPosed:
        batches = np.array_split(parameters, max(1, len(parameters) // 25))
        vertices, joints = map(np.concatenate, zip(*map(self._t_pose, batches), strict=True))
        return TPosed(vertices, joints, self._keypoint_regressor @ vertices)

    def _t_pose(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = torch.from_numpy(parameters).to(self._model.dtype).T
        changes = {
            f"{side}{name}-incr": column
            for name, column in zip(_CHANGES, columns[5:], strict=True)
            for side in ("lr" if name.startswith("-") else [""])
        }
        phenotypes = dict(zip(self._model.phenotype_labels[:5], columns[:5], strict=True))
        rest = self._model(phenotype_kwargs=phenotypes, local_changes_kwargs=changes)
        heads = rest["rest_bone_heads"].numpy() @ _R_SMPL_ANNY.T
        joints = heads[:, self._joint_bones]
        joints = (joints + joints[:, MIRRORED_JOINTS] * [-1, 1, 1]) / 2
        index, little = (heads[:, self._bones.index(f"LeftHand{f}1")] for f in ("Index", "Pinky"))
        skeleton = pose_skeleton(joints, _t_pose_rotations(joints, index - little))
        vertices = rest["rest_vertices"].numpy()[:, self._skin] @ _R_SMPL_ANNY.T
        vertices = skeleton.skin(vertices, self.weights)
        centre = vertices.mean(axis=1, keepdims=True)
        return vertices - centre, skeleton.joints - centre

    def _smpl_weights(self, vertices: np.ndarray) -> Float[np.ndarray, "vertices 24"]:
        owners = [self._owner(bone) for bone in self._bones]
        bones = self._model.vertex_bone_indices.numpy()[self._skin]
        weights = np.zeros((len(vertices), len(JOINT_NAMES)))
        rows = np.arange(len(vertices))[:, None]
        shares = self._model.vertex_bone_weights.numpy()[self._skin]
        np.add.at(weights, (rows, np.take(owners, bones)), shares)
        _, mirrored = trimesh.PointCloud(vertices).kdtree.query(vertices * [-1, 1, 1])
        return (weights + weights[mirrored][:, MIRRORED_JOINTS]) / 2

    def _owner(self, bone: str) -> int:
        if self._bones.index(bone) in self._joint_bones:
            return self._joint_bones.index(self._bones.index(bone))
        side = "left" if bone.startswith("Left") else "right"
        return JOINT[f"{side}_wrist" if "Thumb" in bone else f"{side}_hand"]


def _t_pose_rotations(joints: np.ndarray, across_left_palm: np.ndarray) -> np.ndarray:
    """Legs vertical, arms level and palms down. Solved on the left, and mirrored."""

    def bone(start: str, end: str) -> np.ndarray:
        return joints[:, JOINT[f"left_{end}"]] - joints[:, JOINT[f"left_{start}"]]

    outwards, down = np.array([1.0, 0, 0]), np.array([0, -1.0, 0])
    left = {"collar": matrix_from_euler("z", [_COLLAR_RAISE_DEGREES])}
    left["hip"] = left["knee"] = rotation_between(bone("hip", "ankle") * [1, 1, 0], down)
    left["shoulder"] = rotation_between(bone("shoulder", "elbow"), outwards)
    unbend = rotation_between(bone("elbow", "wrist"), bone("shoulder", "elbow"))
    left["elbow"] = left["shoulder"] @ unbend
    palm = matrix_from_6d(np.concatenate([bone("wrist", "hand"), across_left_palm], axis=-1))
    left["wrist"] = left["hand"] = matrix_from_euler("x", [90]) @ palm.mT

    rotations = np.tile(np.eye(3), (*joints.shape[:2], 1, 1))
    mirror = np.diag([-1.0, 1, 1])
    for part, rotation in left.items():
        rotations[:, JOINT[f"left_{part}"]] = rotation
        rotations[:, JOINT[f"right_{part}"]] = mirror @ rotation @ mirror
    return local_from_global(rotations)


def survey_targets(
    ansur_files: list[Path], gender: str, count: int, rng: np.random.Generator
) -> Float[np.ndarray, "people measurements"]:
    """Surveyed people in the order of _SURVEYED, with a civilian spread of BMI."""
    table = read_survey(ansur_files)
    people = table[table["gender"] == gender]
    columns = [
        people["stature"], people["chestcircumference"], people["waistcircumference"],
        people["buttockcircumference"], people["thighcircumference"],
        people["bicepscircumferenceflexed"] * 0.95,  # a relaxed arm is thinner
        people["crotchheight"],
        # The survey's landmarks lie outside the joints that we measure between.
        (people["acromionradialelength"] + people["radialestylionlength"]) * 0.9,
        people["biacromialbreadth"] * 0.92, people["weightkg"],
    ]  # fmt: skip
    values = np.stack(columns, axis=1) / 10
    # Soldiers are seldom very thin or heavy, so move people out along the survey's own trend.
    deviation = np.log(_bmi(values)) - np.log(_bmi(values)).mean()
    trend = np.polyfit(deviation, np.log(values), 1)[0]
    stretch = np.where(deviation > 0, 0.65, 0.15) * deviation
    values *= np.exp(stretch[:, None] * trend)
    return rng.choice(values[(_bmi(values) > 16) & (_bmi(values) < 50)], count, replace=False)


def fit_population(
    bodies: AnnyBodies,
    targets: Float[np.ndarray, "people measurements"],
    anny_gender: float,
    rng: np.random.Generator,
) -> TPosed:
    """Start from random bodies of the right build, and take Gauss-Newton steps to the targets."""
    count = len(targets)
    parameters = np.column_stack([
        np.clip(anny_gender + rng.normal(0, 0.05, count), 0, 1),
        rng.uniform(*_ADULT_AGES, count),
        rng.uniform(0.15, 0.7, count),
        np.clip((_bmi(targets) - 17) / 14 + rng.normal(0, 0.08, count), 0.05, 1),
        np.full(count, 0.45),
        rng.normal(0, 0.15, (count, len(_CHANGES))),
    ])  # fmt: skip
    free: Int[np.ndarray, " free"] = np.arange(4, parameters.shape[1])
    typical = parameters.mean(axis=0)
    nudged = bodies.t_posed(np.vstack([typical, typical + 0.1 * np.eye(len(typical))[free]]))
    tape = Tape(nudged.vertices[0], nudged.joints[0], bodies.faces, bodies.weights)

    def measure_all(posed: TPosed) -> np.ndarray:
        people = map(tape.measure, posed.vertices, posed.joints, strict=True)
        return np.array([[sizes[name] for name in _SURVEYED] for sizes in people])

    measured = measure_all(nudged)
    slopes = (measured[1:] - measured[0]).T / 0.1 / _TOLERANCE[:, None]
    step = (
        np.linalg.solve(slopes @ slopes.T + 3 * np.eye(len(slopes)), slopes) / _TOLERANCE[:, None]
    )
    for _ in range(6):
        posed = bodies.t_posed(parameters)
        residual = targets - measure_all(posed)
        parameters[:, free] += 0.8 * residual @ step
    print("mean fitting error:", np.abs(residual).mean(axis=0).round(2))
    return posed


def _bmi(measurements: np.ndarray) -> np.ndarray:
    return measurements[:, -1] / (measurements[:, 0] / 100) ** 2
