"""Poses a GLB file as a glTF viewer does, with none of raybody's code."""

import json
import struct

import numpy as np
from scipy.spatial.transform import Rotation

DTYPES = {5121: "u1", 5125: "u4", 5126: "f4"}
SHAPES = {"SCALAR": (), "VEC3": (3,), "VEC4": (4,), "MAT4": (4, 4)}


class Glb:
    def __init__(self, data):
        (length,) = struct.unpack_from("<I", data, 12)
        self.document, self._binary = json.loads(data[20 : 20 + length]), data[28 + length :]

    def read(self, index):
        accessor = self.document["accessors"][index]
        view = self.document["bufferViews"][accessor["bufferView"]]
        data = self._binary[view["byteOffset"] :][: view["byteLength"]]
        values = np.frombuffer(data, DTYPES[accessor["componentType"]])
        return values.reshape(-1, *SHAPES[accessor["type"]])

    def channels(self):
        """Each one's node, path, times and values."""
        for animation in self.document.get("animations", []):
            for channel in animation["channels"]:
                sampler, target = animation["samplers"][channel["sampler"]], channel["target"]
                times, values = self.read(sampler["input"]), self.read(sampler["output"])
                yield target["node"], target["path"], times, values

    def bones(self, time_s=0, figure=0):
        """Their placements by name, at the last key that is not after the time."""
        nodes, world = [dict(node) for node in self.document["nodes"]], {}
        for node, path, times, values in self.channels():
            nodes[node][path] = values[max(np.searchsorted(times, time_s + 1e-4) - 1, 0)].tolist()

        def place(index, parent):
            node, local = nodes[index], np.eye(4)
            turn = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix()
            local[:3, :3], local[:3, 3] = turn * node.get("scale", 1), node.get("translation", 0)
            world[index] = parent @ local
            for child in node.get("children", []):
                place(child, world[index])

        for root in self.document["scenes"][0]["nodes"]:
            place(root, np.eye(4))
        return {nodes[one]["name"]: world[one] for one in self.document["skins"][figure]["joints"]}

    def vertices(self, time_s=0, figure=0):
        fields = self.document["meshes"][figure]["primitives"][0]["attributes"]
        unbind = self.read(self.document["skins"][figure]["inverseBindMatrices"]).mT
        moves = np.array(list(self.bones(time_s, figure).values())) @ unbind
        weights, joints = self.read(fields["WEIGHTS_0"]), self.read(fields["JOINTS_0"])
        blend = np.einsum("vk,vkij->vij", weights, moves[joints])
        return np.matvec(blend, np.insert(self.read(fields["POSITION"]), 3, 1, axis=1))[:, :3]
