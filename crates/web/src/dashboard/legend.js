// What the map's marks mean. Jobs and queues have their colours beside them in their own lists.

import { just } from "./dom.js";

/** @param {Cluster} cluster @param {string} colour */
export function legend({ floor, view, seats }, colour) {
  const key = (/** @type {string} */ mark, /** @type {string} */ meaning) =>
    just("span", just(`i.swatch.${mark}`), meaning);
  const { states, used, total } = view.nodes;
  const isHealth = colour === "health";
  const hasOthers = used.some((gpus, position) => gpus > 0 && !seats[position]);
  if (!floor.names.length) return [just("span", "No node has a GPU.")];
  return [
    floor.is_flat && just("span.warn", "The default Topology is invalid, so nodes are not shown by rack."),
    isHealth ? key("busy", "Busy") : hasOthers && key("other", "Other pods"),
    key("free", "Free"),
    total.spare + total.lent > 0 && key(isHealth ? "spare" : "spare.hollow", "Spare"),
    !isHealth && total.lent > 0 && key("lent", "Lent spare"),
    key("reserved", "Reserved"),
    key("down", "Failed"),
    /[LKC]/.test(states) && key("closed", "Closed"),
  ];
}
