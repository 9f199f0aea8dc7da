// Where each rack and node lies on the map, in CSS pixels. The map never scrolls sideways: racks wrap as text does.

import { aboveRack } from "./words.js";

const MARGIN = 12;
const GROUP_GAP = 8;
const GROUP_PADDING = 6;
const GROUP_LABEL = 14;
const RACK_LABEL = 14;
const LEAST_PITCH = 2;
const MOST_PITCH = 44;
/** How far from square a node may be drawn. */
const MOST_WIDTH = 3;
const MOST_TALLNESS = 1.25;

/** @typedef {{ label: string, racks: { first: number, size: number, label: string }[] }} Group */
/** @typedef {{ pitchX: number, pitchY: number, rows: number, across: number }} Shape */

/**
 * The largest nodes with which all fit in `height`, or failing that the smallest, times `zoom`. It tries a few shapes
 * of rack and numbers of groups side by side, with some dozen sizes for each, and each try costs the number of racks.
 *
 * @param {Floor} floor
 *
 * @param {number} width
 *
 * @param {number} height
 *
 * @param {number} zoom
 *
 * @returns {Geometry}
 */
export function arrange(floor, width, height, zoom) {
  const groups = grouped(floor);
  const lay = (/** @type {Shape} */ shape) => layOut(groups, shape, width, false);
  const largest = (/** @type {number} */ rows, /** @type {number} */ across) => {
    const fits = (/** @type {number} */ pitchX, /** @type {number} */ pitchY) =>
      lay({ pitchX, pitchY, rows, across }).height <= height;
    const square = most(LEAST_PITCH, MOST_PITCH, (pitch) => fits(pitch, pitch));
    const pitchY = most(square, Math.min(MOST_PITCH, Math.floor(square * MOST_TALLNESS)), (pitch) =>
      fits(square, pitch),
    );
    return widened({ pitchX: square, pitchY, rows, across });
  };
  const widened = (/** @type {Shape} */ shape) => {
    const room = Math.max(height, lay(shape).height);
    const pitchX = most(shape.pitchX, shape.pitchY * MOST_WIDTH, (pitchX) => lay({ ...shape, pitchX }).height <= room);
    return { ...shape, pitchX };
  };
  const acrosses = Array.from(
    { length: Math.max(1, Math.min(groups.length, 12, Math.floor(width / 110))) },
    (_, at) => at + 1,
  );
  const shapes = rowCounts(floor).flatMap((rows) => acrosses.map((across) => largest(rows, across)));
  const excess = (/** @type {Shape} */ shape) => Math.max(0, lay(shape).height - height);
  const [fitted] = shapes.sort((a, b) => excess(a) - excess(b) || b.pitchX * b.pitchY - a.pitchX * a.pitchY);
  if (zoom === 1) return layOut(groups, fitted, width, true);
  const pitch = Math.min(MOST_PITCH, Math.round(Math.sqrt(fitted.pitchX * fitted.pitchY) * zoom));
  const zoomed = shapes.map((shape) => ({
    ...shape,
    pitchX: Math.max(pitch, fitted.pitchX),
    pitchY: Math.max(pitch, fitted.pitchY),
  }));
  const lowest = zoomed.reduce((best, shape) => (lay(shape).height < lay(best).height ? shape : best));
  return layOut(groups, widened(lowest), width, true);
}

/**
 * The greatest number up to `to` that passes, or else `from`.
 *
 * @param {number} from
 *
 * @param {number} to
 *
 * @param {(it: number) => boolean} passes
 */
function most(from, to, passes) {
  while (from < to) {
    const middle = (from + to + 1) >> 1;
    if (passes(middle)) from = middle;
    else to = middle - 1;
  }
  return from;
}

/** @param {Floor} floor */
function grouped(floor) {
  /** @type {Group[]} */
  const groups = [];
  let first = 0;
  for (const { path, size } of floor.racks) {
    const label = aboveRack(floor, path);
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

/**
 * @param {Group[]} groups @param {Shape} shape @param {number} width
 * @param {boolean} isFinal If not, only the height is wanted, and the racks are left out.
 * @returns {Geometry}
 */
function layOut(groups, { pitchX, pitchY, rows, across }, width, isFinal) {
  /** @type {Geometry} */
  const geometry = { pitchX, pitchY, height: 0, racks: [], groups: [] };
  const isFramed = groups.length > 1;
  const [padding, heading] = isFramed ? [GROUP_PADDING, GROUP_LABEL] : [0, 0];
  const [gap, label] = [Math.min(16, Math.max(2, Math.round(pitchY * 0.45))), pitchY >= 12 ? RACK_LABEL : 0];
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
      const width = columns * pitchX;
      const height = Math.ceil(size / columns) * pitchY;
      if (x > 0 && x + width > room) [x, y] = [0, end + gap + label];
      if (isFinal) boxes.push({ x, y, width, height, first, size, columns, label: label ? name : "" });
      end = Math.max(end, y + height);
      widest = Math.max(widest, x + width);
      x += width + gap;
    }
    for (const box of boxes) {
      box.x += left + padding + Math.max(0, (room - widest) >> 1);
      geometry.racks.push(box);
    }
    if (isFramed)
      geometry.groups.push({ x: left, y: top, width: groupWidth, height: end + padding - top, label: group.label });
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
