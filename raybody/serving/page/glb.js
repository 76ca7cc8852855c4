// Reads one of raybody's GLB files, and poses its mesh by its skin.
const ARRAYS = { 5121: Uint8Array, 5125: Uint32Array, 5126: Float32Array };
const WIDTHS = { SCALAR: 3, VEC3: 3, VEC4: 4, MAT4: 16 }; // the only scalars are triangles' corners
const JSON_START = 20, CHUNK_HEADER = 8;

/** Its points in metres, its faces, and each point's linear colour. */
export function posedMesh(glb) {
  const jsonEnd = JSON_START + new DataView(glb).getUint32(JSON_START - CHUNK_HEADER, true);
  const file = JSON.parse(new TextDecoder().decode(glb.slice(JSON_START, jsonEnd)));

  function rowsOf(index) {
    const { bufferView, componentType, type } = file.accessors[index];
    const { byteOffset, byteLength } = file.bufferViews[bufferView];
    const start = jsonEnd + CHUNK_HEADER + byteOffset, width = WIDTHS[type];
    const values = new ARRAYS[componentType](glb.slice(start, start + byteLength));
    return Array.from({ length: values.length / width }, (_, row) => [...values.subarray(row * width, (row + 1) * width)]);
  }

  const [skin] = file.skins, { attributes, indices } = file.meshes[0].primitives[0];
  const placements = nodePlacements(file), unbinds = rowsOf(skin.inverseBindMatrices);
  const motions = skin.joints.map((node, joint) => placements[node].multiply(new DOMMatrix(unbinds[joint])));
  const joints = rowsOf(attributes.JOINTS_0), weights = rowsOf(attributes.WEIGHTS_0);
  const points = rowsOf(attributes.POSITION).map(([x, y, z], vertex) => {
    const moved = joints[vertex].map((joint) => motions[joint].transformPoint({ x, y, z }));
    const blend = (axis) => moved.reduce((sum, point, n) => sum + weights[vertex][n] * point[axis], 0);
    return { x: blend("x"), y: blend("y"), z: blend("z") };
  });
  return { points, faces: rowsOf(indices), colours: rowsOf(attributes.COLOR_0) };
}

function nodePlacements(file) {
  const placements = [];

  function place(node, parent) {
    const { translation = [0, 0, 0], rotation: [x, y, z, w] = [0, 0, 0, 1], children = [] } = file.nodes[node];
    const degrees = (360 / Math.PI) * Math.atan2(Math.hypot(x, y, z), w);
    placements[node] = parent.translate(...translation).rotateAxisAngle(x, y, z, degrees);
    for (const child of children) place(child, placements[node]);
  }

  for (const root of file.scenes[file.scene].nodes) place(root, new DOMMatrix());
  return placements;
}
