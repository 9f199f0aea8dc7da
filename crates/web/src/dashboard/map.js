// The map as a control: its size, zoom, scrolling and pointer. The canvas is only as large as the part in sight.

import { byId } from "./dom.js";
import { arrange, nodeAt } from "./geometry.js";
import { paint, readInks } from "./paint.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const ZOOM_STEP = 1.5;

export class RackMap {
  #frame = byId("map");
  #canvas = /** @type {HTMLCanvasElement} */ (this.#frame.querySelector("canvas"));
  #inks = readInks();
  #zoom = 1;
  #isDue = false;
  /** @type {import("./paint.js").Scene | undefined} */
  #scene;
  /** @type {Geometry | undefined} */
  #geometry;
  /** @type {MouseEvent | undefined} */
  #pointer;

  /** @param {(job: Job | undefined) => void} choose */
  constructor(choose) {
    new ResizeObserver(() => this.#rearrange()).observe(this.#frame);
    this.#frame.addEventListener("scroll", () => this.#drawSoon());
    this.#canvas.addEventListener("pointermove", (event) => this.#point(event));
    this.#canvas.addEventListener("pointerleave", () => this.#point(undefined));
    this.#canvas.addEventListener("click", (event) => {
      // Clicking again goes through the jobs of a shared node, and then lets go.
      const jobs = this.#jobsAt(this.#nodeUnder(event));
      choose(jobs[jobs.findIndex((job) => job === this.#scene?.focus.job) + 1]);
    });
  }

  /** @param {import("./paint.js").Scene} scene */
  show(scene) {
    const before = this.#scene;
    this.#scene = scene;
    if (scene.cluster.floor !== before?.cluster.floor) this.#rearrange();
    if (scene.focus.job?.name !== before?.focus.job?.name) this.#reveal(scene.focus.job);
    this.#drawSoon();
  }

  restyle() {
    this.#inks = readInks();
    this.#drawSoon();
  }

  /** @param {number} way 1 is in, -1 is out, and 0 fits all. */
  zoom(way) {
    const frame = this.#frame;
    const [zoom, pitch] = [this.#zoom, this.#geometry?.pitchY];
    const middle = (frame.scrollTop + frame.clientHeight / 2) / frame.scrollHeight;
    this.#zoom = way ? Math.max(1, zoom * ZOOM_STEP ** way) : 1;
    this.#rearrange();
    if (way > 0 && this.#geometry?.pitchY === pitch) this.#zoom = zoom;
    frame.scrollTop = middle * frame.scrollHeight - frame.clientHeight / 2;
    this.#reveal(this.#scene?.focus.job);
  }

  #rearrange() {
    const { clientWidth, clientHeight } = this.#frame;
    if (!this.#scene || !clientWidth) return;
    this.#geometry = arrange(this.#scene.cluster.floor, clientWidth, clientHeight, this.#zoom);
    byId("extent").style.height = `${Math.max(this.#geometry.height, clientHeight)}px`;
    this.#drawSoon();
  }

  /** Scrolls to a job, unless some of it is in sight. @param {Job | undefined} job */
  #reveal(job) {
    const [frame, geometry, cluster] = [this.#frame, this.#geometry, this.#scene?.cluster];
    if (!geometry || !cluster) return;
    const racks = (job?.ranks ?? job?.held ?? []).map(([, position]) => geometry.racks[cluster.rackOf[position]]);
    const isInSight = (/** @type {Box} */ box) =>
      box.y + box.height > frame.scrollTop && box.y < frame.scrollTop + frame.clientHeight;
    if (racks.length && !racks.some(isInSight)) frame.scrollTop = racks[0].y - frame.clientHeight / 4;
  }

  /** Where the map's y is 0, on the canvas. A map that is lower than its frame is centred. */
  #offset() {
    return (
      Math.max(0, (this.#frame.clientHeight - (this.#geometry?.height ?? 0)) >> 1) - Math.round(this.#frame.scrollTop)
    );
  }

  #drawSoon() {
    if (!this.#isDue) requestAnimationFrame(() => this.#draw());
    this.#isDue = true;
  }

  #draw() {
    this.#isDue = false;
    const [canvas, context] = [this.#canvas, this.#canvas.getContext("2d")];
    if (!this.#scene || !this.#geometry || !context) return;
    const { clientWidth, clientHeight } = this.#frame;
    const [width, height] = [clientWidth, clientHeight].map((length) => Math.round(length * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
      Object.assign(canvas.style, { width: `${clientWidth}px`, height: `${clientHeight}px` });
    }
    const offset = this.#offset();
    context.resetTransform();
    context.clearRect(0, 0, width, height);
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, offset * devicePixelRatio);
    paint(context, this.#scene, this.#geometry, this.#inks, -offset, clientHeight - offset);
    this.#point(this.#pointer);
  }

  /** @param {MouseEvent | undefined} pointer */
  #point(pointer) {
    this.#pointer = pointer;
    const position = pointer && this.#nodeUnder(pointer);
    this.#canvas.style.cursor = this.#jobsAt(position).length ? "pointer" : "";
    if (pointer && this.#scene && position !== undefined) showTooltip(this.#scene, position, pointer);
    else hideTooltip();
  }

  /** @param {MouseEvent} pointer */
  #nodeUnder({ clientX, clientY }) {
    const { left, top } = this.#canvas.getBoundingClientRect();
    return this.#geometry && nodeAt(this.#geometry, clientX - left, clientY - top - this.#offset());
  }

  /** @param {number | undefined} position */
  #jobsAt(position) {
    if (!this.#scene || position === undefined) return [];
    const { seats, holders } = this.#scene.cluster;
    return [...new Set([...(seats[position] ?? []), holders.get(position)].flatMap((seat) => seat?.job ?? []))];
  }
}
