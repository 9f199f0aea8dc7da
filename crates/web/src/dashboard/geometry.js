// Where each rack and node lies on the map, in CSS pixels. The map never scrolls sideways: racks wrap as text does.

import { domain } from "./words.js";

const MARGIN = 12;
const GROUP_GAP = 8;
const GROUP_PADDING = 6;
const GROUP_LABEL = 14;
export const RACK_LABEL = 14;
const LEAST_PITCH = 3;
const MOST_PITCH = 44;
/** A node may be drawn up to this many times as wide as it is high. */
const MOST_STRETCH = 3;

/** @typedef {{ label: string, racks: { first: number, size: number, label: string }[] }} Group */
/** @typedef {{ pitchX: number, pitchY: number, rows: number, across: number }} Shape */

/**
 * The largest nodes with which all fit in `height`, or failing that the smallest, times `zoom`. It tries each size with
 * a few shapes of rack and numbers of groups side by side, and each try costs the number of racks.
 * @param {Floor} floor @param {number} width @param {number} height @param {number} zoom @returns {Geometry}
 */
export function arrange(floor, width, height, zoom) {
  const groups = grouped(floor);
  const heights = rowCounts(floor);
  const lay = (/** @type {Shape} */ shape) => layOut(groups, shape, width);
  const lowest = (/** @type {number} */ pitch) => {
    const most = Math.max(1, Math.min(groups.length, 12, Math.floor(width / 120)));
    const shapes = heights.flatMap((rows) =>
      Array.from({ length: most }, (_, at) => ({ pitchX: pitch, pitchY: pitch, rows, across: at + 1 })),
    );
    return shapes.map((shape) => ({ shape, height: lay(shape).height })).sort((a, b) => a.height - b.height)[0];
  };
  let [fits, tooLarge] = [LEAST_PITCH, MOST_PITCH + 1];
  while (tooLarge - fits > 1) {
    const middle = (fits + tooLarge) >> 1;
    if (lowest(middle).height <= height) fits = middle;
    else tooLarge = middle;
  }
  const best = lowest(Math.min(MOST_PITCH, Math.round(fits * zoom)));
  const { shape } = best;
  const allows = (/** @type {Partial<Shape>} */ change) => lay({ ...shape, ...change }).height <= Math.max(best.height, height);
  while (shape.pitchX < shape.pitchY * MOST_STRETCH && allows({ pitchX: shape.pitchX + 1 })) shape.pitchX++;
  while (shape.pitchY < Math.min(shape.pitchX, MOST_PITCH) && allows({ pitchY: shape.pitchY + 1 })) shape.pitchY++;
  return lay(shape);
}

/** @param {Floor} floor */
function grouped(floor) {
  /** @type {Group[]} */
  const groups = [];
  const above = floor.levels.slice(0, -1).map((_, depth) => depth);
  // A level with one domain tells nothing.
  const telling = above.filter((depth) => floor.racks.some((rack) => rack.path[depth] !== floor.racks[0].path[depth]));
  let first = 0;
  for (const { path, size } of floor.racks) {
    const label = telling.map((depth) => domain(floor, path, depth)).join(" › ");
    if (groups.at(-1)?.label !== label) groups.push({ label, racks: [] });
    groups[groups.length - 1].racks.push({ first, size, label: path.length ? (path.at(-1) ?? "unlabelled") : "" });
    first += size;
  }
  return groups;
}

/** How many rows the usual rack might have: upright, and with no ragged end if that can be. @param {Floor} floor */
function rowCounts(floor) {
  const size = floor.racks.map((rack) => rack.size).sort((a, b) => a - b)[floor.racks.length >> 1] ?? 1;
  if (floor.racks.length === 1) return [1];
  const root = Math.sqrt(size);
  const all = Array.from({ length: Math.floor(2.2 * root) }, (_, at) => at + 1);
  const even = all.filter((rows) => rows >= root && size % rows === 0);
  return even.length ? even.slice(0, 3) : [Math.ceil(root)];
}

/** @param {Group[]} groups @param {Shape} shape @param {number} width @returns {Geometry} */
function layOut(groups, { pitchX, pitchY, rows, across }, width) {
  /** @type {Geometry} */
  const geometry = { pitchX, pitchY, height: 0, racks: [], groups: [] };
  const isFramed = groups.length > 1;
  const [padding, heading] = isFramed ? [GROUP_PADDING, GROUP_LABEL] : [0, 0];
  const [gap, label] = [Math.min(16, Math.round(pitchY * 0.5)), pitchY >= 10 ? RACK_LABEL : 0];
  const groupWidth = Math.floor((width - 2 * MARGIN + GROUP_GAP) / across) - GROUP_GAP;
  const room = groupWidth - 2 * padding;
  let [top, bottom] = [MARGIN, MARGIN];
  groups.forEach((group, at) => {
    if (at > 0 && at % across === 0) top = bottom + GROUP_GAP;
    const left = MARGIN + (at % across) * (groupWidth + GROUP_GAP);
    const boxes = [];
    let [x, y, widest] = [0, top + padding + heading + label, 0];
    let end = y;
    for (const { first, size, label: name } of group.racks) {
      const columns = Math.max(1, Math.min(Math.ceil(size / rows), Math.floor(room / pitchX)));
      const [width, height] = [columns * pitchX, Math.ceil(size / columns) * pitchY];
      if (x > 0 && x + width > room) [x, y] = [0, end + gap + label];
      boxes.push({ x, y, width, height, first, size, columns, label: label ? name : "" });
      [end, widest] = [Math.max(end, y + height), Math.max(widest, x + width)];
      x += width + gap;
    }
    for (const box of boxes) {
      box.x += left + padding + Math.max(0, (room - widest) >> 1);
      geometry.racks.push(box);
    }
    if (isFramed) geometry.groups.push({ x: left, y: top, width: groupWidth, height: end + padding - top, label: group.label });
    bottom = Math.max(bottom, end + padding);
  });
  geometry.height = bottom + MARGIN;
  return geometry;
}

/** The position of the node at a point. @param {Geometry} geometry @param {number} x @param {number} y */
export function nodeAt({ racks, pitchX, pitchY }, x, y) {
  const rack = racks.find((box) => x >= box.x && x < box.x + box.width && y >= box.y && y < box.y + box.height);
  if (!rack) return undefined;
  const slot = Math.floor((y - rack.y) / pitchY) * rack.columns + Math.floor((x - rack.x) / pitchX);
  return slot < rack.size ? rack.first + slot : undefined;
}
