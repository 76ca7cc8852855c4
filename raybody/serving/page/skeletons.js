// A clip's people at one moment, as stick figures on the floor, around whoever is picked.
import { Turntable } from "./turntable.js";

// Of COCO's keypoints: the arms, the legs and the sides.
const LINES = [[9, 7, 5, 6, 8, 10], [15, 13, 11, 12, 14, 16], [5, 11], [6, 12]];
const CAMERA_TO_Y_UP = [[1, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 0]];
const EARS = [3, 4], SHOULDERS = [5, 6], HIPS = [11, 12];
const REACH_M = 1.3, GRID_M = 0.5, GRID_LINES = 13, HIP_HEIGHT_M = 0.9, LIMB_M = 0.045, HEAD_M = 0.19;
const SLACK_S = 0.002; // since a player rounds times

export class Skeletons extends Turntable {
  #tracks = [];
  #picked = null;
  #time = 0;

  show(tracks, picked) {
    this.#tracks = tracks;
    this.#picked = picked;
    this.yaw = 35;
    this.pitch = 15;
    this.draw();
  }

  seek(time) {
    this.#time = time;
    this.draw();
  }

  draw() {
    if (!this.#picked) return;
    const pen = this.freshPen(REACH_M, REACH_M), colours = getComputedStyle(this.canvas);
    const hasFloor = Boolean(this.#picked.floor_from_camera), pose = poseAt(this.#picked, this.#time);
    const { x, y, z } = middleOf(pose, HIPS);
    const view = this.view.translate(-x, hasFloor ? -HIP_HEIGHT_M : -y, -z);

    function stroke(lines, strokeStyle, lineWidth) {
      Object.assign(pen, { strokeStyle, lineWidth });
      for (const line of lines) {
        pen.beginPath();
        for (const point of line.map((one) => view.transformPoint(one))) pen.lineTo(point.x, point.y);
        pen.stroke();
      }
    }

    if (hasFloor) stroke(gridAround(x, z), colours.borderTopColor, pen.lineWidth);
    for (const track of this.#tracks.filter((one) => isPresent(one, this.#time))) {
      const points = poseAt(track, this.#time, this.#picked.floor_from_camera);
      const colour = track === this.#picked ? colours.color : colours.borderTopColor;
      const head = middleOf(points, EARS), neck = [middleOf(points, SHOULDERS), head];
      stroke([neck, ...LINES.map((line) => line.map((keypoint) => points[keypoint]))], colour, LIMB_M);
      stroke([[head, { ...head, y: head.y + LIMB_M }]], colour, HEAD_M);
    }
  }
}

function middleOf(points, [left, right]) {
  return Object.fromEntries(["x", "y", "z"].map((axis) => [axis, (points[left][axis] + points[right][axis]) / 2]));
}

function isPresent({ times_s: times }, time) {
  const frame = times.length > 1 ? times.at(-1) - times.at(-2) : 0;
  return times[0] - SLACK_S <= time && time <= times.at(-1) + frame + SLACK_S;
}

/** Before the track starts and after it ends, its nearest pose. */
function poseAt(track, time, floor = track.floor_from_camera) {
  const frame = Math.max(track.times_s.findLastIndex((start) => start <= time + SLACK_S), 0);
  return track.keypoints_3d[frame].map(([right, down, away]) => {
    const [x, y, z] = (floor ?? CAMERA_TO_Y_UP).map(([a, b, c, shift]) => a * right + b * down + c * away + shift);
    return { x, y, z };
  });
}

/** Its lines are fixed to the floor, so they pass by as someone walks. */
function gridAround(middleX, middleZ) {
  const [xs, zs] = [middleX, middleZ].map((middle) =>
    Array.from({ length: GRID_LINES }, (_, line) => GRID_M * Math.round(middle / GRID_M + line - (GRID_LINES - 1) / 2)),
  );
  return [
    ...xs.map((x) => [{ x, z: zs[0] }, { x, z: zs.at(-1) }]),
    ...zs.map((z) => [{ x: xs[0], z }, { x: xs.at(-1), z }]),
  ];
}
