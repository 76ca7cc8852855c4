"""The geometry of single garments, put on a T-posed body from the inside out."""

from dataclasses import replace
from functools import cache

import numpy as np
from jaxtyping import Float

from raybody.body.model import BodyModel
from raybody.geometry.skeletons import JOINT, KEYPOINT, joints_named
from raybody.rendering.drape import Cut, Drape
from raybody.rendering.layers import Layer
from raybody.rendering.materials import Material
from raybody.rendering.rasteriser import vertex_normals

_X, _Y, _Z = range(3)
_TUBE_RINGS, _TUBE_SECTORS = 14, 40
_OVERLAP_M = 0.04  # how far a layer goes on beneath the hem of the next

# Enough that the skin never shows through, though it adds 2.5 cm to a girth.
CLOTH_M = 0.004


class Dressing:
    """One body being dressed. Lengths are shares of the limb, and 1 reaches the wrist or ankle."""

    def __init__(
        self,
        body: BodyModel,
        betas: np.ndarray,
        skin: Material,
        rng: np.random.Generator,
        cloth_m: float = CLOTH_M,
    ) -> None:
        self._cloth_m = cloth_m
        self._body, self._rng = body, rng
        skin_points = body.vertices.at(betas)
        # Column by column, because nearly everything here reads one axis of every vertex.
        self._skin = self._outermost = np.asfortranarray(skin_points)
        self._normals = np.asfortranarray(vertex_normals(skin_points, body.faces))
        self._joints = body.joints.at(betas)
        self._eye = body.keypoints.at(betas)[KEYPOINT["left_eye"]]
        self._arms = self._share_of("shoulder", "elbow", "wrist", "hand")
        self._left = self._share_of("left") > self._share_of("right")
        self._hip_y = self._at("left_hip", _Y)
        self._waist_y = self._hip_y + rng.uniform(0.07, 0.15)
        self._wraps = [
            Layer(self._skin, body.faces, body.skin_weights, np.ones_like(self._arms), skin)
        ]
        self._covers: list[list[np.ndarray]] = [[]]  # of each wrap
        self._tubes: list[Layer] = []

    def layers(self) -> list[Layer]:
        wraps = [wrap.without(*over) for wrap, over in zip(self._wraps, self._covers, strict=True)]
        return wraps + [tube.without() for tube in self._tubes]

    def colours(self) -> Float[np.ndarray, "vertices 3"]:
        """Of the outermost layer over each of the body's own vertices."""
        colours = np.zeros_like(self._skin)
        for layer in self._wraps:  # hems fade, or they would follow the mesh's edges
            covered = _ramp(layer.inside_hem_m, -0.025, 0.015)[:, None]
            colours = colours + covered * (layer.material.colour - colours)
        return colours

    def shoes(self, material: Material) -> None:
        inside = self._at("left_ankle", _Y) + self._rng.uniform(0.01, 0.06) - self._skin[:, _Y]
        moved = self._raised(0.005)
        for side in (self._left, ~self._left):
            foot = side & (inside > -0.02)
            z = self._skin[foot, _Z]
            toes = foot * _ramp(self._skin[:, _Z], z.max() - 0.15, z.max() - 0.1)
            self._drape(moved, toes, _Z, (z.max() - 0.15, z.max()), Cut(0.007, taper=0.3))
        self._wrap(moved, inside, material)

    def trousers(self, material: Material, length: float, cut: Cut | None) -> None:
        y, hem = self._skin[:, _Y], self._leg_level(length)
        moved = self._raised(self._cloth_m)
        if cut:
            legs = _ramp(y, self._hip_y + 0.03, self._hip_y - 0.12) * (y > hem - 0.05)
            for side in (self._left, ~self._left):
                self._drape(moved, side * legs, _Y, (self._hip_y, hem), cut)
        self._wrap(moved, np.minimum(self._waist_y - y, y - hem), material)

    def top(self, material: Material, sleeves: float, cut: Cut | None) -> None:
        x, y, z = self._skin.T
        shoulder, wrist = self._at("left_shoulder", _X), self._at("left_wrist", _X)
        cuff = shoulder + sleeves * (wrist - shoulder)
        hem = self._hip_y + (self._rng.uniform(-0.06, 0.05) if cut else 0.05)
        moved = self._raised(self._cloth_m + (cut.ease_m / 2 if cut else 0))
        if cut:
            armpit = self._at("left_shoulder", _Y) - 0.07
            torso = (1 - self._arms) * _ramp(y, armpit, armpit - 0.1) * (y > hem - 0.05)
            self._drape(moved, torso, _Y, (armpit - 0.08, hem), cut)
            sleeve = self._arms * _ramp(abs(x), shoulder, shoulder + 0.12) * (abs(x) < wrist + 0.03)
            narrower = replace(cut, ease_m=0.7 * cut.ease_m, taper=max(cut.taper, 0.04))
            for sign in (1, -1):
                span = (sign * (shoulder + 0.06), sign * wrist)
                self._drape(moved, sleeve * (sign * x > 0), _X, span, narrower)
        _, neck_y, neck_z = self._joints[JOINT["neck"]]
        neckline = np.hypot(x, np.minimum(y - neck_y - 0.03, 0) * np.where(z > neck_z, 1, 2))
        below_head = np.minimum(
            neckline - self._rng.uniform(0.075, 0.11), 0.5 - self._share_of("head")
        )
        cuffs = np.where(y > self._waist_y + 0.15, cuff - abs(x), 1)
        self._wrap(moved, np.minimum.reduce([y - hem, cuffs, below_head]), material)

    def skirt(self, material: Material, length: float, cut: Cut) -> None:
        """Also the lower part of a dress or coat."""
        y, hem, top = self._skin[:, _Y], self._leg_level(length), self._waist_y + 0.02
        beneath = (y < top + 0.03) & (y > hem - 0.03)
        ring_y, angle = _tube_grid(top, hem)
        drape = Drape.around(self._outermost[beneath], _Y, (top, hem), cut, self._rng)
        tucked = Drape.around(self._outermost[beneath], _Y, (top, hem), Cut(-0.004), self._rng)
        free = _ramp(ring_y, top, top - 0.1)[:, None]
        vertices = free * drape.surface(ring_y, angle) + (1 - free) * tucked.surface(ring_y, angle)
        legs = _ramp(ring_y, self._hip_y + 0.06, self._hip_y - 0.15)
        shins = 0.8 * _ramp(ring_y, self._leg_level(0.45), self._leg_level(0.7))
        left = _ramp(vertices[:, _X], -0.12, 0.12)
        shares = {"pelvis": 1 - legs}
        for side, share in (("left", left), ("right", 1 - left)):
            shares |= {f"{side}_hip": legs * share * (1 - shins), f"{side}_knee": share * shins}
        self._cover((y < self._hip_y) & (y > hem + 2 * _OVERLAP_M))
        self._tubes.append(_tube(vertices, shares, np.ones_like(angle), material))

    def bag(self, material: Material, is_backpack: bool) -> None:
        """A rounded box on the back, or beside one hip."""
        rng, y = self._rng, self._skin[:, _Y]
        if is_backpack:
            top = self._at("left_shoulder", _Y) - 0.02
            size = rng.uniform((0.12, 0.3, 0.06), (0.17, 0.5, 0.12))
            back = self._outermost[(y < top) & (y > top - 0.3) & (self._arms < 0.5), _Z].min()
            centre, joint = (0, back - 0.8 * size[2]), "spine3"
        else:
            top = self._hip_y + rng.uniform(-0.05, 0.15)
            size = rng.uniform((0.03, 0.15, 0.08), (0.07, 0.35, 0.2))
            side = abs(self._outermost[abs(y - self._hip_y) < 0.1, _X]).max() + 0.7 * size[0]
            centre, joint = (rng.choice([-1, 1]) * side, self._at("pelvis", _Z)), "pelvis"
        ring_y, angle = _tube_grid(top, top - size[1])
        girth = np.sqrt(np.clip(1 - (2 * (top - ring_y) / size[1] - 1) ** 6, 0, 1))
        x = centre[0] + girth * size[0] * np.cos(angle)
        z = centre[1] + girth * size[2] * np.sin(angle)
        whole = np.ones_like(angle)
        self._tubes.append(_tube(np.stack([x, ring_y, z], axis=1), {joint: whole}, whole, material))

    def hair(self, material: Material, thickness_m: float, fall_m: float) -> None:
        _, y, z = self._skin.T
        _, eye_y, eye_z = self._eye
        hairline = eye_y + np.interp(eye_z - z, [0.03, 0.07, 0.1, 0.14], [0.06, 0.02, 0.01, -0.07])
        inside = np.minimum(y - hairline, self._share_of("head") - 0.3)
        self._wrap(self._raised(0.002 + thickness_m * _ramp(inside, 0, 0.04)), inside, material)
        if fall_m:
            span = (eye_y + 0.05, eye_y - fall_m)
            ring_y, angle = _tube_grid(*span)
            beneath = (y > span[1] - 0.02) & ((y > eye_y - 0.06) | (abs(self._skin[:, _X]) < 0.06))
            cut = Cut(0.003, taper=0.05, wrinkles_m=0.002)
            drape = Drape.around(self._outermost[beneath], _Y, span, cut, self._rng)
            vertices = drape.surface(ring_y, angle)
            lying = _ramp(ring_y, eye_y - 0.06, eye_y - 0.2)
            shares = {"head": 1 - lying, "spine3": lying}
            self._tubes.append(_tube(vertices, shares, eye_z - 0.05 - vertices[:, _Z], material))

    def _wrap(self, moved: np.ndarray, inside_hem_m: np.ndarray, material: Material) -> None:
        self._cover(inside_hem_m > _OVERLAP_M)
        body = self._body
        self._wraps.append(Layer(moved, body.faces, body.skin_weights, inside_hem_m, material))
        self._covers.append([])
        self._outermost = np.where(inside_hem_m > 0, moved.T, self._outermost.T).T

    def _cover(self, hidden: np.ndarray) -> None:
        self._covers = [[*covers, hidden] for covers in self._covers]

    def _drape(
        self, moved: np.ndarray, share: np.ndarray, axis: int, span: tuple[float, float], cut: Cut
    ) -> None:
        """Pull each of the `moved` vertices towards cloth around them, by its `share`."""
        part = np.flatnonzero(share > 0.02)
        drape = Drape.around(self._outermost.T.take(part, axis=1).T, axis, span, cut, self._rng)
        drape.pull(moved, part, share)

    def _raised(self, metres: float | np.ndarray) -> Float[np.ndarray, "vertices 3"]:
        return self._outermost + (self._normals.T * metres).T

    def _leg_level(self, length: float) -> float:
        return self._hip_y + length * (self._at("left_ankle", _Y) - self._hip_y)

    def _at(self, joint: str, axis: int) -> float:
        return float(self._joints[JOINT[joint], axis])

    def _share_of(self, *words: str) -> Float[np.ndarray, " vertices"]:
        return _share_moved_by(self._body, words)


@cache
def _share_moved_by(body: BodyModel, words: tuple[str, ...]) -> Float[np.ndarray, " vertices"]:
    return body.skin_weights[:, joints_named(*words)].sum(axis=1)


def _ramp(values: np.ndarray, zero_at: float, one_at: float) -> np.ndarray:
    share = np.clip((values - zero_at) / (one_at - zero_at), 0, 1)
    return share * share * (3 - 2 * share)


def _tube_grid(top: float, bottom: float) -> tuple[np.ndarray, np.ndarray]:
    angles = np.linspace(0, 2 * np.pi, _TUBE_SECTORS, endpoint=False)
    return np.linspace(top, bottom, _TUBE_RINGS).repeat(_TUBE_SECTORS), np.tile(angles, _TUBE_RINGS)


def _tube(
    vertices: np.ndarray,
    shares: dict[str, np.ndarray],
    inside_hem_m: np.ndarray,
    material: Material,
) -> Layer:
    grid = np.arange(len(vertices)).reshape(_TUBE_RINGS, _TUBE_SECTORS)
    beside = np.roll(grid, -1, axis=1)
    triangles = [(grid[:-1], beside[:-1], grid[1:]), (beside[:-1], beside[1:], grid[1:])]
    faces = np.concatenate([np.stack(corners, axis=-1).reshape(-1, 3) for corners in triangles])
    weights = np.zeros((len(vertices), len(JOINT)), np.float32)
    for joint, share in shares.items():
        weights[:, JOINT[joint]] = share
    return Layer(vertices, faces, weights, inside_hem_m, material)
