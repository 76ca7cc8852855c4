// Turns one of raybody's GLB files on a plain canvas.
import { posedMesh } from "./glb.js";
import { Turntable } from "./turntable.js";

const GAMMA = 2.2;
const LIGHT = [-0.35, 0.45, 0.82];

export class Viewer extends Turntable {
  show(glb) {
    this.mesh = forDrawing(posedMesh(glb));
    this.yaw = this.pitch = 0;
    this.draw();
  }

  // The painter's algorithm: faces that look at the viewer, from far to near.
  draw() {
    const { mesh, view } = this;
    if (!mesh) return;
    const pen = this.freshPen(mesh.radius, mesh.reach);
    const points = mesh.points.map((point) => view.transformPoint(point));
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

/** Centred, with a colour for each face, and the room that it needs as it turns. */
function forDrawing({ points, faces, colours }) {
  const middleOf = (axis) => {
    const values = points.map((point) => point[axis]);
    return (Math.min(...values) + Math.max(...values)) / 2;
  };
  const centring = new DOMMatrix().translate(-middleOf("x"), -middleOf("y"), -middleOf("z"));
  const centred = points.map((point) => centring.transformPoint(point));
  const channelOf = (face, channel) => face.reduce((sum, corner) => sum + colours[corner][channel] ** (1 / GAMMA), 0) / 3;
  return {
    points: centred,
    faces,
    colours: faces.map((face) => [0, 1, 2].map((channel) => channelOf(face, channel))),
    radius: Math.max(...centred.map(({ x, z }) => Math.hypot(x, z))),
    reach: Math.max(...centred.map(({ x, y, z }) => Math.hypot(x, y, z))),
  };
}
