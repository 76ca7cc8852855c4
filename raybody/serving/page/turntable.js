// A canvas whose scene turns by dragging or by the arrow keys. It needs no WebGL.
const ARROWS = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] };

export class Turntable {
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
    canvas.onkeydown = (event) => {
      if (!ARROWS[event.key]) return;
      event.preventDefault();
      this.turn(...ARROWS[event.key]);
    };
    new ResizeObserver(() => this.turn(0, 0)).observe(canvas);
  }

  turn(across, down) {
    this.yaw += across * 0.6;
    this.pitch = Math.max(-60, Math.min(60, this.pitch + down * 0.6));
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  get view() {
    return new DOMMatrix().rotate(this.pitch, 0, 0).rotate(0, this.yaw, 0);
  }

  /** Clears the canvas. The pen draws in metres and Y up, with room for these half sizes. */
  freshPen(halfWidth, halfHeight) {
    const { canvas } = this, pen = canvas.getContext("2d");
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const scale = 0.47 * Math.min(canvas.width / halfWidth, canvas.height / halfHeight);
    pen.setTransform(scale, 0, 0, -scale, canvas.width / 2, canvas.height / 2);
    pen.lineWidth = 1 / scale;
    pen.lineJoin = pen.lineCap = "round";
    return pen;
  }
}
