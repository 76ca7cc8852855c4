"""Binary glTF 2.0's container: a JSON document, and the arrays that it refers to."""

import json
import struct
from collections import defaultdict
from typing import Any

import numpy as np

_COMPONENT_TYPES = {"float32": 5126, "uint32": 5125, "uint8": 5121}
_TYPES = {(): "SCALAR", (3,): "VEC3", (4,): "VEC4", (4, 4): "MAT4"}
VERTEX_DATA, VERTEX_INDICES = 34962, 34963  # what a GPU is to use an array for


class GlbFile:
    def __init__(self) -> None:
        self.lists = defaultdict[str, list[dict[str, Any]]](list)  # "nodes", "meshes" and so on
        self._binary = bytearray()

    def add(self, kind: str, entry: dict[str, Any]) -> int:
        """Returns its index, by which glTF refers to it."""
        self.lists[kind].append(entry)
        return len(self.lists[kind]) - 1

    def add_array(self, array: np.ndarray, target: int | None = None, bounded: bool = False) -> int:
        """Every element is a multiple of four bytes long, so nothing needs padding."""
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        view = {"buffer": 0, "byteOffset": len(self._binary), "byteLength": array.nbytes}
        self._binary += array.tobytes()
        accessor = {
            "bufferView": self.add("bufferViews", view | ({"target": target} if target else {})),
            "componentType": _COMPONENT_TYPES[array.dtype.name],
            "type": _TYPES[array.shape[1:]],
            "count": len(array),
        }
        if bounded:
            rows = array.reshape(len(array), -1)
            accessor |= {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()}
        return self.add("accessors", accessor)

    def to_bytes(self, roots: list[int], extras: dict[str, Any]) -> bytes:
        document = {
            "asset": {"version": "2.0", "generator": "raybody"},
            "scene": 0,
            "scenes": [{"nodes": roots}],
            "buffers": [{"byteLength": len(self._binary)}],
            "extras": extras,
            **self.lists,
        }
        text = json.dumps(document).encode()
        chunks = {b"JSON": text + b" " * (-len(text) % 4), b"BIN\0": bytes(self._binary)}
        data = b"".join(struct.pack("<I", len(one)) + kind + one for kind, one in chunks.items())
        return b"glTF" + struct.pack("<II", 2, 12 + len(data)) + data
