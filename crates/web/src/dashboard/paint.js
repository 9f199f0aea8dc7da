// Draws the part of the map that is in sight.

import { isDown } from "./cluster.js";
import { COLOURS, colourOf } from "./colours.js";

const INKS = /** @type {const} */ ([
  "card",
  "well",
  "ink",
  "soft",
  "free",
  "other",
  "busy",
  "spare",
  "reserved",
  "down",
  "closed",
]);
const FONT = 'Inter, system-ui, -apple-system, "Segoe UI", Roboto, sans-serif';
const FADED = 0.2;

/** @typedef {Record<(typeof INKS)[number], string> & { palette: string[] }} Inks */
/** @typedef {{ cluster: Cluster, focus: Focus, colour: string }} Scene */

/** The style sheet's colours, in the present theme. @returns {Inks} */
export function readInks() {
  const style = getComputedStyle(document.documentElement);
  const read = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`).trim();
  const palette = Array.from({ length: COLOURS }, (_, number) => read(`c${number}`));
  return /** @type {Inks} */ ({ ...Object.fromEntries(INKS.map((name) => [name, read(name)])), palette });
}

/**
 * @param {CanvasRenderingContext2D} context In the map's coordinates.
 * @param {Scene} scene @param {Geometry} geometry @param {Inks} inks @param {number} top @param {number} bottom
 */
export function paint(context, scene, geometry, inks, top, bottom) {
  const painter = new Painter(context, scene, geometry, inks);
  const isInSight = (/** @type {Box} */ box) => box.y - 20 < bottom && box.y + box.height > top;
  geometry.groups.filter(isInSight).forEach((group) => painter.group(group));
  const { pitchX, pitchY } = geometry;
  for (const rack of geometry.racks.filter(isInSight)) {
    painter.label(rack);
    for (let slot = 0; slot < rack.size; slot++) {
      const y = rack.y + Math.floor(slot / rack.columns) * pitchY;
      if (y < bottom && y + pitchY > top) painter.node(rack.first + slot, rack.x + (slot % rack.columns) * pitchX, y);
    }
  }
  context.globalAlpha = 1;
}

class Painter {
  /** @param {CanvasRenderingContext2D} context @param {Scene} scene @param {Geometry} geometry @param {Inks} inks */
  constructor(context, scene, { pitchX, pitchY }, inks) {
    const gap = pitchY >= 24 ? 3 : pitchY >= 14 ? 2 : pitchY >= 5 ? 1 : 0;
    this.context = context;
    this.scene = scene;
    this.inks = inks;
    this.width = pitchX - gap;
    this.height = pitchY - gap;
    this.radius = pitchY >= 24 ? 4 : pitchY >= 14 ? 2 : 0;
    /** Whether there is room for marks within a node. */
    this.isRoomy = pitchY >= 7;
    // Setting these is far slower than comparing them.
    this.current = { ink: "", alpha: NaN, font: "" };
    context.textBaseline = "middle";
  }

  /** @param {Box & { label: string }} group */
  group({ x, y, width, height, label }) {
    this.use(this.inks.well, 1);
    this.context.beginPath();
    this.context.roundRect(x, y, width, height, 6);
    this.context.fill();
    this.use(this.inks.soft, 1);
    this.write(label, x + 7, y + 10.5, width - 14, "600 10px", "left");
  }

  /** @param {RackBox} rack */
  label({ x, y, width, label }) {
    if (!label) return;
    this.use(this.inks.soft, 1);
    this.write(label, x, y - 7, width + 2, width > 80 ? "600 11px" : "9px", "left");
  }

  /** @param {number} position @param {number} x @param {number} y */
  node(position, x, y) {
    const { inks, width, height } = this;
    const { cluster, focus } = this.scene;
    const state = cluster.view.nodes.states[position];
    const holder = cluster.holders.get(position);
    const isNamed = !focus.job && focus.hasNode(position);
    const alpha = focus.isAll || isNamed ? 1 : FADED;
    const used = cluster.view.nodes.used[position];
    if (isDown(state)) {
      this.down(state, x, y, focus.isAll || isNamed || this.seatOfChosen(position) ? 1 : 0.45);
    } else {
      if (used < cluster.floor.gpus[position]) this.idle(state, x, y, alpha);
      if (used > 0 || cluster.seats[position]) this.load(position, x, y, isNamed);
      if (state === "l" && this.isRoomy && this.scene.colour !== "health") this.ring(inks.spare, x, y, alpha);
      if (holder) this.hold(holder, used > 0, x, y);
    }
    if (isNamed && this.isRoomy) this.outline(inks.ink, x, y, 1);
    if (width >= 15 && height >= 11 && !isDown(state)) this.caption(position, x, y);
  }

  /** @param {string} state @param {number} x @param {number} y @param {number} alpha */
  idle(state, x, y, alpha) {
    const isSolid = state === "s" && this.scene.colour === "health";
    this.box(isSolid ? this.inks.spare : this.inks.free, x, y, this.width, Math.max(alpha, isSolid ? 0 : 0.6));
    if (state === "s" && !isSolid && this.isRoomy) this.outline(this.inks.spare, x, y, alpha);
  }

  /**
   * Each pod's share of the node's GPUs, from the left; then what other schedulers' pods use.
   *
   * @param {number} position
   *
   * @param {number} x
   *
   * @param {number} y
   *
   * @param {boolean} isNamed
   */
  load(position, x, y, isNamed) {
    const { cluster, focus, colour } = this.scene;
    const gpus = cluster.floor.gpus[position];
    const used = cluster.view.nodes.used[position];
    const edge = (/** @type {number} */ taken) => Math.round((Math.min(taken, gpus) / gpus) * this.width);
    const inHealth = cluster.view.nodes.states[position] === "l" ? this.inks.spare : this.inks.busy;
    let taken = 0;
    for (const { job, gpus: own } of cluster.seats[position] ?? []) {
      const ink =
        colour === "health" ? inHealth : (this.inks.palette[colourOf(cluster, job, colour) ?? -1] ?? this.inks.other);
      const alpha = isNamed || this.isLit(job) ? 1 : FADED;
      this.box(ink, x + edge(taken), y, edge(taken + own) - edge(taken), alpha);
      taken += own;
    }
    if (taken < used) {
      const ink = colour === "health" ? inHealth : this.inks.other;
      this.box(ink, x + edge(taken), y, edge(used) - edge(taken), focus.isAll || isNamed ? 1 : FADED);
    }
  }

  /** @param {Seat} holder @param {boolean} isBusy @param {number} x @param {number} y */
  hold({ job }, isBusy, x, y) {
    const alpha = this.isLit(job) ? 1 : FADED;
    const isSolid = !isBusy || this.scene.colour === "health" || job === this.scene.focus.job;
    if (isSolid) return this.box(this.inks.reserved, x, y, this.width, alpha);
    const band = Math.max(1, Math.round(this.height / 4));
    this.use(this.inks.reserved, alpha);
    this.context.fillRect(x, y + this.height - band, this.width, band);
  }

  /**
   * Crossed out, so that it does not depend on colour.
   *
   * @param {string} state
   *
   * @param {number} x
   *
   * @param {number} y
   *
   * @param {number} alpha
   */
  down(state, x, y, alpha) {
    const { context, width, height } = this;
    this.box("NUF".includes(state) ? this.inks.down : this.inks.closed, x, y, width, alpha);
    if (!this.isRoomy) return;
    const [middleX, middleY, arm] = [x + width / 2, y + height / 2, Math.min(6, Math.min(width, height) / 4)];
    context.strokeStyle = "#fff";
    context.lineWidth = height > 14 ? 2 : 1.2;
    context.beginPath();
    for (const way of [-arm, arm]) {
      context.moveTo(middleX - arm, middleY - way);
      context.lineTo(middleX + arm, middleY + way);
    }
    context.stroke();
  }

  /**
   * The chosen job's rank here; or, where there is room, whose the node is.
   *
   * @param {number} position
   *
   * @param {number} x
   *
   * @param {number} y
   */
  caption(position, x, y) {
    const { cluster, focus, colour } = this.scene;
    const [seats, holder] = [cluster.seats[position], cluster.holders.get(position)];
    const chosen = this.seatOfChosen(position);
    const isHeld = holder && (chosen ? chosen === holder : !seats || colour === "health");
    const only = seats?.length === 1 && seats[0].gpus === cluster.floor.gpus[position] ? seats[0] : undefined;
    const job = (isHeld ? holder : only)?.job;
    let [text, ink] = ["", isHeld ? "#201500" : "#fff"];
    if (chosen) text = String(chosen.rank);
    else if (this.width < 52 || this.height < 16) return;
    else if (job && this.isLit(job)) text = colour === "queue" ? job.queue : job.name;
    else if (focus.isAll && cluster.view.nodes.states[position] === "s")
      [text, ink] = ["spare", colour === "health" ? ink : this.inks.soft];
    if (!text || (chosen && text.length * 5.5 > this.width)) return;
    this.use(ink, 1);
    const size = this.height >= 24 ? "500 12px" : this.height >= 16 ? "500 10px" : "500 8px";
    this.write(text, x + this.width / 2, y + this.height / 2 + 0.5, chosen ? Infinity : this.width - 8, size, "center");
  }

  /** @param {number} position */
  seatOfChosen(position) {
    const { cluster, focus } = this.scene;
    if (!focus.job) return undefined;
    const holder = cluster.holders.get(position);
    return (
      cluster.seats[position]?.find((seat) => seat.job === focus.job) ??
      (holder?.job === focus.job ? holder : undefined)
    );
  }

  /** @param {Job} job */
  isLit(job) {
    const { focus } = this.scene;
    return focus.isAll || (focus.job ? job === focus.job : focus.hasJob(job));
  }

  /** @param {string} ink @param {number} x @param {number} y @param {number} width @param {number} alpha */
  box(ink, x, y, width, alpha) {
    this.use(ink, alpha);
    if (!this.radius) return this.context.fillRect(x, y, width, this.height);
    this.context.beginPath();
    this.context.roundRect(x, y, width, this.height, this.radius);
    this.context.fill();
  }

  /** @param {string} ink @param {number} x @param {number} y @param {number} alpha */
  outline(ink, x, y, alpha) {
    const { context } = this;
    const line = this.height >= 20 ? 2 : 1;
    this.use(ink, alpha);
    context.strokeStyle = ink;
    context.lineWidth = line;
    const box = /** @type {const} */ ([x + line / 2, y + line / 2, this.width - line, this.height - line]);
    if (!this.radius) return context.strokeRect(...box);
    context.beginPath();
    context.roundRect(...box, this.radius - line / 2);
    context.stroke();
  }

  /**
   * An outline, set off from what it surrounds.
   *
   * @param {string} ink
   *
   * @param {number} x
   *
   * @param {number} y
   *
   * @param {number} alpha
   */
  ring(ink, x, y, alpha) {
    const line = this.height >= 20 ? 2 : 1;
    this.use(ink, 1);
    this.context.strokeStyle = this.inks.card;
    this.context.lineWidth = line;
    this.context.strokeRect(x + line * 1.5, y + line * 1.5, this.width - line * 3, this.height - line * 3);
    this.outline(ink, x, y, alpha);
  }

  /**
   * Text that is too long loses its start, since names mostly differ at the end.
   *
   * @param {string} text
   *
   * @param {number} x
   *
   * @param {number} y
   *
   * @param {number} room
   *
   * @param {string} font
   *
   * @param {CanvasTextAlign} align
   */
  write(text, x, y, room, font, align) {
    const { context } = this;
    if (this.current.font !== font) context.font = `${(this.current.font = font)} ${FONT}`;
    const width = room > text.length * 12 ? 0 : context.measureText(text).width;
    const kept = Math.floor((text.length * room) / width) - 2;
    if (width > room && kept < 1) return;
    context.textAlign = align;
    context.fillText(width > room ? `…${text.slice(-kept)}` : text, x, y);
  }

  /** @param {string} ink @param {number} alpha */
  use(ink, alpha) {
    if (this.current.ink !== ink) this.context.fillStyle = this.current.ink = ink;
    if (this.current.alpha !== alpha) this.context.globalAlpha = this.current.alpha = alpha;
  }
}
