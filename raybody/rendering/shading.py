"""The colour of each covered pixel, from its material and the light."""

import numpy as np
from jaxtyping import Float, Int

from raybody.io.images import Pixels
from raybody.rendering.compiling import compiled, set_row
from raybody.rendering.materials import Light, Material


def shade(
    canvas: Pixels,
    pixels: Int[np.ndarray, " covered"],
    rest_points: Float[np.ndarray, "covered 3"],
    normals_camera: Float[np.ndarray, "covered 3"],
    material_ids: Int[np.ndarray, " covered"],
    materials: tuple[Material, ...],
    light: Light,
) -> None:
    albedo = np.empty_like(rest_points)
    for index, material in enumerate(materials):
        _paint(albedo, np.flatnonzero(material_ids == index), rest_points, *material.as_arrays)
    towards = light.towards_camera_frame.astype(np.float64)
    flat = canvas.reshape(-1, 3, copy=False)
    _light(flat, pixels, albedo, normals_camera, towards, light.direct, light.ambient)


@compiled
def _paint(
    albedo: np.ndarray,
    shown: np.ndarray,
    points: np.ndarray,
    colours: np.ndarray,
    waves: np.ndarray,
    spots: np.ndarray,
) -> None:
    for n in shown:
        x, y, z, swing = points[n, 0], points[n, 1], points[n, 2], 0.0
        for k in range(waves.shape[1]):
            swing += np.sin(np.float32(x * waves[0, k] + y * waves[1, k] + z * waves[2, k]))
        kind = int(swing > 0.4)
        set_row(albedo, n, (colours[kind, 0], colours[kind, 1], colours[kind, 2]))
        for k in range(len(spots)):
            up = y - spots[k, 0, 1]
            if abs(up) < spots[k, 1, 1]:
                across, deep = abs(x) - spots[k, 0, 0], z - spots[k, 0, 2]
                reach = (across / spots[k, 1, 0]) ** 2 + (deep / spots[k, 1, 2]) ** 2
                if reach + (up / spots[k, 1, 1]) ** 2 < 1:
                    set_row(albedo, n, (spots[k, 2, 0], spots[k, 2, 1], spots[k, 2, 2]))


@compiled
def _light(
    canvas: np.ndarray,
    pixels: np.ndarray,
    albedo: np.ndarray,
    normals: np.ndarray,
    towards: np.ndarray,
    direct: np.ndarray,
    ambient: float,
) -> None:
    for n, pixel in enumerate(pixels):
        x, y, z = normals[n, 0], normals[n, 1], normals[n, 2]
        facing = max(x * towards[0] + y * towards[1] + z * towards[2], 0)
        # Surfaces that turn away get less of the ambient light, which outlines the limbs.
        scattered = ambient * (0.6 + 0.4 * abs(z))
        for channel in range(3):
            brightness = albedo[n, channel] * (scattered + facing * direct[channel])
            canvas[pixel, channel] = min(255 * brightness, 255)
