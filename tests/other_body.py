"""A stand-in for SMPL that differs from the open body in every array, as the real one does."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.sparse
import trimesh
from smplx.vertex_ids import vertex_ids

from raybody.body.kinematics import pose_skeleton
from raybody.body.model import BETAS, BodyModel, ShapedPoints, open_body
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.geometry.skeletons import JOINT, SIDES

REST_DEGREES = {
    "hip": (0, 5, 7),
    "collar": (0, 0, -8),
    "shoulder": (8, 0, -25),
    "elbow": (0, -15, 0),
}
# Each joint moves this share of the way to another: by 1 to 4 cm.
MOVED_JOINTS = [
    ("pelvis", "spine1", 0.3), ("spine1", "spine2", 0.3), ("spine3", "spine2", 0.3),
    ("neck", "head", 0.2), ("{}_collar", "{}_shoulder", 0.2), ("{}_shoulder", "{}_elbow", 0.03),
    ("{}_hip", "pelvis", 0.1),
]  # fmt: skip


@dataclass(frozen=True)
class OtherBody:
    body: BodyModel
    from_open_vertices: scipy.sparse.csr_array  # where each vertex lies on the open body's skin


@cache
def other_body(*, moves_joints=True):
    ours, rng = open_body(), np.random.default_rng(0)
    resample, faces, order = _other_mesh(ours, rng)
    weights = (resample @ ours.skin_weights) ** 0.8
    weights /= weights.sum(axis=1, keepdims=True)
    regressor = ours.joint_regressor[:, order]
    for joint, towards, share in MOVED_JOINTS if moves_joints else []:
        for moved, other in {(JOINT[joint.format(s)], JOINT[towards.format(s)]) for s in SIDES}:
            regressor[moved] += share * (regressor[other] - regressor[moved])

    # Another mean, and another basis, each of whose shapes has a ripple that the open body lacks.
    basis = np.linalg.qr(rng.normal(size=(BETAS, BETAS)))[0] * rng.uniform(0.7, 1.4, BETAS)
    betas = rng.normal(0, 0.5, BETAS) + np.vstack([np.zeros(BETAS), basis.T])
    shapes = ours.vertices.at(betas)
    shapes += 1e-3 * np.sin(ours.vertices.template @ rng.normal(0, 6, (BETAS + 1, 3, 3)))
    rotations = np.tile(_other_rest_pose(), (BETAS + 1, 1, 1, 1))
    shapes = pose_skeleton(ours.joints.at(betas), rotations).skin(shapes, ours.skin_weights)
    mean, *others = (resample @ shape + (0, -0.25, 0.03) for shape in shapes)
    bulges = 1e-3 * np.sin(mean @ rng.normal(0, 6, (3, 3 * 207))).reshape(-1, 3, 207)
    body = BodyModel(
        id="stand-in",
        vertices=ShapedPoints(mean, np.stack([other - mean for other in others], axis=-1)),
        faces=faces,
        skin_weights=weights,
        joint_regressor=regressor,
        keypoint_regressor=ours.keypoint_regressor[:, order],
        population_betas=None,
        posedirs=(bulges * weights[:, None, 1:].repeat(9, axis=-1)).astype("f4"),
    )
    return OtherBody(body, resample)


def _other_rest_pose():
    degrees = np.zeros((len(JOINT), 3))
    degrees[JOINT["spine2"]], degrees[JOINT["neck"]] = (4, 0, 0), (-6, 0, 0)
    for name, turn in REST_DEGREES.items():
        degrees[JOINT[f"left_{name}"]] = turn
        degrees[JOINT[f"right_{name}"]] = np.multiply(turn, (1, -1, -1))
    return matrix_from_axis_angle(np.radians(degrees))


def _other_mesh(ours, rng):
    """Vertices slide into a face and get new numbers, bar SMPL's landmarks. Edges are flipped."""
    count, faces = len(ours.skin_weights), ours.faces.copy()
    mesh = trimesh.Trimesh(ours.vertices.template, faces.copy(), process=False)
    corners = faces[mesh.vertex_faces[:, 0]]
    shares = 0.5 * rng.dirichlet(np.ones(3), count)
    slid = scipy.sparse.csr_array((shares.ravel(), (np.arange(count).repeat(3), corners.ravel())))
    resample = (slid + 0.5 * scipy.sparse.eye_array(count)).tocsr()

    edges, flipped = set(map(frozenset, mesh.edges.tolist())), set()
    is_flat = mesh.face_adjacency_angles < 0.15
    for pair, (a, b), (c, d) in zip(
        mesh.face_adjacency[is_flat],
        mesh.face_adjacency_edges[is_flat],
        mesh.face_adjacency_unshared[is_flat],
        strict=True,
    ):
        if flipped.isdisjoint(pair) and frozenset((c, d)) not in edges:
            first, second = faces[pair[0]], faces[pair[1]]
            first[first == a], second[second == b] = d, c
            flipped.update(pair)
            edges.add(frozenset((c, d)))

    order = np.arange(count)
    free = np.setdiff1d(order, list(vertex_ids["smplh"].values()))
    order[free] = rng.permutation(free)
    return resample[order], np.argsort(order)[faces], order
