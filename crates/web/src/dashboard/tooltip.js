// All that is known of the node under the pointer.

import { isDown } from "./cluster.js";
import { colourOf, css } from "./colours.js";
import { byId, just, show, swatch } from "./dom.js";
import { NODE_STATES, aboveRack, counted, domain } from "./words.js";

const MOST_PODS = 8;
const DISTANCE = 14;

/** @param {import("./paint.js").Scene} scene @param {number} position @param {MouseEvent} pointer */
export function showTooltip({ cluster, colour }, position, { clientX, clientY }) {
  const { floor, view } = cluster;
  const { path } = floor.racks[cluster.rackOf[position]];
  const [state, used] = [view.nodes.states[position], view.nodes.used[position]];
  const [seats, holder] = [cluster.seats[position] ?? [], cluster.holders.get(position)];
  const others = seats.reduce((rest, seat) => rest - seat.gpus, used);
  const line = (/** @type {string} */ ink, /** @type {string} */ who, /** @type {string} */ what) =>
    just("p.row", swatch(ink), just("span.name", who), just("span.soft", what));
  const tooltip = byId("tooltip");
  show(tooltip, [
    just("b", floor.names[position]),
    path.length > 0 && just("p.soft", [aboveRack(floor, path), domain(floor, path)].filter(Boolean).join(" › ")),
    just(
      isDown(state) ? "p.bad" : "p",
      `${NODE_STATES[state]} · ${used} of ${counted(floor.gpus[position], "GPU")} taken`,
    ),
    ...seats
      .slice(0, MOST_PODS)
      .map(({ job, rank }) => line(css(colourOf(cluster, job, colour)), job.name, `rank ${rank} · ${job.queue}`)),
    seats.length > MOST_PODS && just("p.soft", `and ${seats.length - MOST_PODS} more`),
    others > 0 && line("var(--other)", "Other pods", counted(others, "GPU")),
    holder && line("var(--reserved)", holder.job.name, `kept for rank ${holder.rank}`),
  ]);
  tooltip.hidden = false;
  const beside = (/** @type {number} */ at, /** @type {number} */ length, /** @type {number} */ room) =>
    `${Math.max(0, at + DISTANCE + length > room ? at - DISTANCE - length : at + DISTANCE)}px`;
  const x = beside(clientX, tooltip.offsetWidth, innerWidth);
  tooltip.style.translate = `${x} ${beside(clientY, tooltip.offsetHeight, innerHeight)}`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
