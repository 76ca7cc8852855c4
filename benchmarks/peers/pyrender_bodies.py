"""Runs in pyrender's own environment. Prints the CPU seconds for each posed mesh of an npz."""

import os
import sys
import time

os.environ.update(PYOPENGL_PLATFORM="egl", EGL_PLATFORM="surfaceless", LIBGL_ALWAYS_SOFTWARE="1")

import numpy as np
import pyrender
import trimesh

bodies = dict(np.load(sys.argv[1]))
renderer, scene, place = pyrender.OffscreenRenderer(224, 224), pyrender.Scene(), np.eye(4)
place[2, 3] = 3
scene.add(pyrender.PerspectiveCamera(0.7), pose=place)
scene.add(pyrender.DirectionalLight(intensity=3), pose=place)
times = []
for vertices in bodies["vertices"]:
    times.append(time.process_time())
    mesh = trimesh.Trimesh(vertices, bodies["faces"], process=False)
    node = scene.add(pyrender.Mesh.from_trimesh(mesh))
    assert renderer.render(scene)[1].any()
    scene.remove_node(node)
print(np.diff(times)[3:].mean())
