"""Rebuild the open body from Anny and ANSUR II: python tools/build_body.py ANSUR.csv..."""

from pathlib import Path

import fast_simplification
import numpy as np
import scipy.optimize
import scipy.sparse
import trimesh
import typer
from anny_bodies import AnnyBodies, fit_population, survey_targets
from jaxtyping import Float, Int
from smplx.vertex_ids import vertex_ids

from raybody import assets
from raybody.body.model import BETAS, FORMAT_VERSION, ShapedPoints, fingerprint, open_body
from raybody.geometry.skeletons import PARENTS

VERTICES, FACES = 6890, 13776
PEOPLE_PER_SEX = 500


def main(ansur_files: list[Path], out: Path = assets.OPEN_BODY) -> None:
    rng = np.random.default_rng(0)
    bodies = AnnyBodies()
    sexes = [
        fit_population(bodies, survey_targets(ansur_files, name, PEOPLE_PER_SEX, rng), gender, rng)
        for name, gender in (("Male", 0.0), ("Female", 1.0))
    ]
    vertices = np.concatenate([sex.vertices for sex in sexes])
    mean = vertices.mean(axis=0)
    betas = principal_betas(vertices - mean, bodies.faces, mean)
    design = np.linalg.pinv(np.column_stack([np.ones(len(betas)), betas]))

    def linear_model(points: np.ndarray) -> Float[np.ndarray, "points 3 1+betas"]:
        return np.moveaxis(np.tensordot(design, points, 1), 0, -1)

    template, faces, merged_into = decimate(mean, bodies.faces, bodies.landmarks)
    average = scipy.sparse.csr_array((np.ones(len(mean)), (merged_into, np.arange(len(mean)))))
    average = average / average.sum(axis=1)[:, None]
    mesh = (average @ linear_model(vertices).reshape(len(mean), -1)).reshape(VERTICES, 3, -1)
    mesh[..., 0] = template
    joints = linear_model(np.concatenate([sex.joints for sex in sexes]))
    keypoints = linear_model(np.concatenate([sex.keypoints for sex in sexes]))
    floats = {
        "v_template": template,
        "shapedirs": mesh[..., 1:],
        "posedirs": np.zeros((VERTICES, 3, 207)),
        "weights": keep_four(average @ bodies.weights),
        "J_regressor": np.stack([fit_regressor(mesh, joint) for joint in joints]),
        "coco_regressor": np.stack([fit_regressor(mesh, keypoint) for keypoint in keypoints]),
        "population_betas": betas,
    }
    arrays = {name: np.ascontiguousarray(array, np.float32) for name, array in floats.items()}
    if np.allclose(arrays["shapedirs"], shipped := open_body().vertices.shapedirs, atol=1e-8):
        arrays["shapedirs"] = shipped  # rounding must not change the id that weights refer to
    digest = fingerprint(ShapedPoints(arrays["v_template"], arrays["shapedirs"]))
    np.savez_compressed(
        out,
        allow_pickle=False,
        format_version=FORMAT_VERSION,
        id=f"raybody-open-{digest}",
        f=faces.astype(np.uint32),
        kintree_table=np.array([PARENTS, range(len(PARENTS))], dtype=np.int64),
        **arrays,
    )
    print(f"wrote {out}")


def principal_betas(
    offsets: Float[np.ndarray, "bodies vertices 3"], faces: np.ndarray, mean: np.ndarray
) -> Float[np.ndarray, "bodies betas"]:
    """Unit-variance PCA scores, weighted by area so that the dense face and hands do not rule."""
    face_areas = trimesh.Trimesh(mean, faces, process=False).area_faces
    areas = np.bincount(faces.ravel(), np.repeat(face_areas, 3))
    flat = (offsets * np.sqrt(areas)[:, None]).reshape(len(offsets), -1)
    variances, scores = np.linalg.eigh(flat @ flat.T)
    print("variance per beta, %:", (100 * variances[::-1][:BETAS] / variances.sum()).round(1))
    scores = scores[:, ::-1][:, :BETAS] * np.sqrt(len(offsets))
    size = np.einsum("bvc,vc->b", offsets, mean)
    return scores * np.sign(size @ scores)


def decimate(
    vertices: np.ndarray, faces: np.ndarray, landmarks: dict[str, int]
) -> tuple[np.ndarray, np.ndarray, Int[np.ndarray, " old_vertices"]]:
    """Reduce to SMPL's counts, with each landmark at the vertex id where smplx expects it."""
    *_, collapses = fast_simplification.simplify(
        vertices, faces, target_count=FACES, agg=3, return_collapses=True
    )
    points, triangles, merged_into = fast_simplification.replay_simplification(
        vertices.astype(np.float32), faces, collapses
    )
    assert (len(points), len(triangles)) == (VERTICES, FACES)
    new_id = np.full(VERTICES, -1)
    for name, vertex in landmarks.items():
        new_id[merged_into[vertex]] = vertex_ids["smplh"][name]
    new_id[new_id < 0] = np.setdiff1d(np.arange(VERTICES), new_id)
    return points[np.argsort(new_id)], new_id[triangles], new_id[merged_into]


def keep_four(weights: Float[np.ndarray, "vertices 24"]) -> Float[np.ndarray, "vertices 24"]:
    np.put_along_axis(weights, np.argsort(weights, axis=1)[:, :-4], 0, axis=1)
    return weights / weights.sum(axis=1, keepdims=True)


def fit_regressor(
    mesh: Float[np.ndarray, "vertices 3 1+betas"], target: Float[np.ndarray, "3 1+betas"]
) -> Float[np.ndarray, " vertices"]:
    """Non-negative weights on the skin around a point, spread out by a ridge penalty."""
    distance = np.linalg.norm(mesh[..., 0] - target[:, 0], axis=1)
    near = np.flatnonzero(distance < 2.2 * distance.min() + 0.02)
    near = near[:: len(near) // 400 + 1]
    offsets = (mesh[near] - target).reshape(len(near), -1).T
    system = np.vstack([np.ones(len(near)), offsets, 0.003 * np.eye(len(near))])
    weights, _ = scipy.optimize.nnls(system, np.eye(len(system))[0])
    regressor = np.zeros(len(mesh))
    regressor[near] = weights / weights.sum()
    return regressor


if __name__ == "__main__":
    typer.run(main)
