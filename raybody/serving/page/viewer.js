// Turns one of raybody's GLB files on a plain canvas, which needs no WebGL.
const ARRAYS = { 5121: Uint8Array, 5125: Uint32Array, 5126: Float32Array };
const LIGHT = [-0.35, 0.45, 0.82];

export class Viewer {
  yaw = 0;
  pitch = 0;

  constructor(canvas) {
    this.canvas = canvas;
    let last = null;
    canvas.onpointerdown = (event) => canvas.setPointerCapture((last = event).pointerId);
    canvas.onlostpointercapture = () => (last = null);
    canvas.onpointermove = (event) => {
      if (!last) return;
      this.turn(event.clientX - last.clientX, event.clientY - last.clientY);
      last = event;
    };
    canvas.onkeydown = ({ key }) => this.turn({ ArrowLeft: -20, ArrowRight: 20 }[key] ?? 0, 0);
    new ResizeObserver(() => this.turn(0, 0)).observe(canvas);
  }

  show(glb) {
    this.mesh = posedMesh(glb);
    this.yaw = this.pitch = 0;
    this.draw();
  }

  turn(across, down) {
    this.yaw += across * 0.6;
    this.pitch = Math.max(-60, Math.min(60, this.pitch + down * 0.6));
    cancelAnimationFrame(this.frame);
    if (this.mesh) this.frame = requestAnimationFrame(() => this.draw());
  }

  // The painter's algorithm: faces that look at the viewer, from far to near.
  draw() {
    const { canvas, mesh } = this, pen = canvas.getContext("2d");
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const view = new DOMMatrix().rotate(this.pitch, 0, 0).rotate(0, this.yaw, 0);
    const points = mesh.points.map((point) => view.transformPoint(point));
    const scale = 0.47 * Math.min(canvas.width / mesh.radius, canvas.height / mesh.reach);
    pen.setTransform(scale, 0, 0, -scale, canvas.width / 2, canvas.height / 2);
    pen.lineWidth = 1 / scale;
    pen.lineJoin = "round";
    const faces = mesh.faces.map((face, at) => [...face.map((n) => points[n]), mesh.colours[at]]);
    faces.sort((p, q) => p[0].z + p[1].z + p[2].z - q[0].z - q[1].z - q[2].z);
    for (const [a, b, c, colour] of faces) {
      const u = [b.x - a.x, b.y - a.y, b.z - a.z], v = [c.x - a.x, c.y - a.y, c.z - a.z];
      const normal = [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]];
      if (normal[2] <= 0) continue;
      const lit = normal.reduce((sum, n, axis) => sum + n * LIGHT[axis], 0) / Math.hypot(...normal);
      const shade = 255 * (0.55 + 0.45 * Math.max(lit, 0));
      pen.fillStyle = pen.strokeStyle = `rgb(${colour.map((part) => Math.round(part * shade))})`;
      pen.beginPath();
      for (const corner of [a, b, c]) pen.lineTo(corner.x, corner.y);
      pen.closePath();
      pen.fill();
      pen.stroke();
    }
  }
}

function posedMesh(glb) {
  const length = new DataView(glb).getUint32(12, true);
  const file = JSON.parse(new TextDecoder().decode(glb.slice(20, 20 + length)));
  const read = (index) => {
    const accessor = file.accessors[index], view = file.bufferViews[accessor.bufferView];
    const start = 28 + length + view.byteOffset;
    return new ARRAYS[accessor.componentType](glb.slice(start, start + view.byteLength));
  };
  const { attributes, indices } = file.meshes[0].primitives[0], motions = [];
  const unbind = grouped(read(file.skins[0].inverseBindMatrices), 16);
  (function place(joint, parent) {
    const { translation, rotation: [x, y, z, w], children = [] } = file.nodes[joint];
    const degrees = (360 / Math.PI) * Math.atan2(Math.hypot(x, y, z), w);
    const placed = parent.translate(...translation).rotateAxisAngle(x, y, z, degrees);
    motions[joint] = placed.multiply(new DOMMatrix(unbind[joint]));
    for (const child of children) place(child, placed);
  })(0, new DOMMatrix());
  const joints = grouped(read(attributes.JOINTS_0), 4), weights = grouped(read(attributes.WEIGHTS_0), 4);
  const posed = grouped(read(attributes.POSITION), 3).map(([x, y, z], vertex) => {
    const moved = joints[vertex].map((joint) => motions[joint].transformPoint({ x, y, z }));
    return [..."xyz"].map((axis) => moved.reduce((sum, p, n) => sum + weights[vertex][n] * p[axis], 0));
  });
  const middle = [0, 1, 2].map((axis) => {
    const values = posed.map((point) => point[axis]);
    return (Math.min(...values) + Math.max(...values)) / 2;
  });
  const points = posed.map(([x, y, z]) => ({ x: x - middle[0], y: y - middle[1], z: z - middle[2] }));
  const faces = grouped(read(indices), 3), colours = read(attributes.COLOR_0).map((c) => c ** (1 / 2.2));
  return {
    points,
    faces,
    colours: faces.map((face) => [0, 1, 2].map((c) => face.reduce((sum, n) => sum + colours[3 * n + c] / 3, 0))),
    radius: Math.max(...points.map(({ x, z }) => Math.hypot(x, z))),
    reach: Math.max(...points.map(({ x, y, z }) => Math.hypot(x, y, z))),
  };
}

function grouped(values, size) {
  return Array.from({ length: values.length / size }, (_, n) => [...values.subarray(n * size, (n + 1) * size)]);
}
