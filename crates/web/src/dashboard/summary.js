// The header's badge and the figures across the top.

import { isWaiting } from "./cluster.js";
import { element, just } from "./dom.js";
import { clock, counted, number, ratio, span } from "./words.js";

const MODES = {
  live: ["Live", ""],
  shadow: ["Shadow", "Planning only: nothing is written to the cluster"],
  simulated: ["Simulated", "Made-up jobs and faults, scheduled by the real engine"],
};

/** @param {View} view */
export function mode(view) {
  const [word, meaning] = MODES[view.mode];
  const time = clock(view.now, view) + (view.mode === "simulated" ? "" : " UTC");
  return [just(`span.badge.${view.mode}`, word), just("time", time), just("span.soft.meaning", meaning)];
}

/** @param {Cluster} cluster */
export function summary({ floor, view }) {
  const { total, used } = view.nodes;
  const sum = (/** @type {Job[]} */ jobs, /** @type {(job: Job) => number} */ of) =>
    jobs.reduce((sum, job) => sum + of(job), 0);
  const [waiting, running] = [view.jobs.filter(isWaiting), view.jobs.filter((job) => !isWaiting(job))];
  const priced = running.filter((job) => job.slowdown && job.gpus);
  const slowdown = sum(priced, (job) => job.gpus * (job.slowdown ?? 1)) / sum(priced, (job) => job.gpus);
  const incomplete = running.filter((job) => job.state === "incomplete").length;
  const inUse = used.reduce((sum, gpus) => sum + gpus, 0);
  const oldest = waiting.reduce((oldest, job) => Math.min(oldest, job.submitted), view.now);
  const parts = /** @type {const} */ (["busy", "reserved", "spare", "free", "down"]);
  const racks = floor.levels.length ? ` in ${counted(floor.racks.length, floor.levels[floor.levels.length - 1])}` : "";
  return [
    tile(
      "GPUs in use",
      total.gpus ? `${Math.round((100 * inUse) / total.gpus)}%` : "–",
      `${number(inUse)} of ${number(total.gpus)}`,
    ),
    just(
      "div.tile.card.nodes",
      just("h2", `${counted(total.nodes, "node")}${racks}`),
      just(
        "div.stack",
        ...parts.map((part) => total[part] > 0 && element(`i.${part}`, { style: `flex-grow: ${total[part]}` })),
      ),
      just(
        "p.parts",
        ...parts.map((part) => just("span", just(`i.swatch.${part}`), just("b", number(total[part])), part)),
      ),
    ),
    tile(
      "Running",
      number(running.length),
      incomplete ? `${number(incomplete)} short of pods` : running.length === 1 ? "job" : "jobs",
    ),
    tile(
      "Waiting",
      number(waiting.length + view.unlisted),
      waiting.length && !view.unlisted ? `oldest ${span(view.now - oldest)}` : "",
    ),
    tile(
      "Predicted slowdown",
      priced.length ? ratio(slowdown) : "–",
      priced.length ? "mean by GPU" : "no layouts stated",
    ),
  ];
}

/** @param {string} title @param {string} figure @param {string} remark */
function tile(title, figure, remark) {
  return just("div.tile.card", just("h2", title), just("p", just("strong", figure), just("span.soft", remark)));
}
