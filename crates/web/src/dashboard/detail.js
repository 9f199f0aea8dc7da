// One job: its ranks on the fabric and what that costs it, or why it waits.

import { eachSeat, isWaiting, pods } from "./cluster.js";
import { colourOf, css } from "./colours.js";
import { element, just, swatch } from "./dom.js";
import { stateBadge } from "./jobs.js";
import { aboveRack, clock, counted, domain, ratio, relative, sentence, severity } from "./words.js";

const MOST_RACKS = 200;
const MOST_RANGES = 4;

/** @param {Cluster} cluster @param {Choices} choices */
export function detail(cluster, choices) {
  const [{ view }, job] = [cluster, cluster.jobs.get(choices.job)];
  const colour = job?.ranks
    ? css(colourOf(cluster, job, choices.colour))
    : job?.held
      ? "var(--reserved)"
      : "var(--free)";
  const close = element("button.plain.close", { "data-job": "", "aria-label": "Close" }, "×");
  const heading = just("div.bar", swatch(colour), just("h2.name", choices.job), job && stateBadge(job), close);
  if (!job) return [heading, just("p.empty", "It has ended, or is too far back in line to be listed.")];
  return [
    heading,
    element(
      "div.scrolls",
      { style: `--colour: ${colour}` },
      job.reason && just("p.reason", sentence(job.reason, view)),
      !isWaiting(job) && prediction(job),
      facts(job, view),
      job.ranks && fabric(cluster, job, job.ranks, `Ranks on ${job.spread}`, "ranks"),
      job.held && fabric(cluster, job, job.held, "Nodes kept for it", "ranks.held"),
    ),
  ];
}

/** @param {Job} job */
function prediction({ slowdown, step_s, layout, roles }) {
  if (slowdown === undefined) {
    const couldHaveOne = !layout && (roles.length > 1 || roles[0]?.[1] > 1);
    return couldHaveOne && just("p.soft", "Its slowdown can be predicted once it states its parallelism.");
  }
  const basis = step_s === undefined ? "for a typical model" : `${step_s.toFixed(2)} s a step`;
  return just(
    "div.prediction",
    just(`strong.${severity(slowdown)}`, ratio(slowdown)),
    just("p", just("b", "Predicted slowdown"), just("span.soft", `against an empty cluster; ${basis}`)),
  );
}

/** @param {Job} job @param {View} view */
function facts(job, view) {
  const moment = (/** @type {number | undefined} */ time) =>
    time !== undefined && `${clock(time, view)}, ${relative(time, view)}`;
  const all = {
    Size: `${counted(pods(job), "pod")}, ${counted(job.gpus, "GPU")}`,
    Layout: job.layout,
    Queue: job.priority ? `${job.queue}, priority ${job.priority}` : job.queue,
    Disruption: job.disruption.replace(",", ", "),
    Submitted: isWaiting(job) && moment(job.submitted),
    Started: moment(job.started),
    "Expected start": moment(job.expected_start),
    "Promised end": moment(job.ends),
  };
  return just(
    "dl",
    ...Object.entries(all).map(([term, fact]) => fact && just("div", just("dt", term), just("dd", fact))),
  );
}

/**
 * The job's racks, each with the share of it that the job has, under their wider domains.
 *
 * @param {Cluster} cluster
 *
 * @param {Job} job
 *
 * @param {Run[]} runs
 *
 * @param {string} title
 *
 * @param {string} classes
 */
function fabric({ floor, rackOf }, job, runs, title, classes) {
  /** @type {Map<number, { ranges: number[][], nodes: Set<number> }>} */
  const racks = new Map();
  eachSeat(job, runs, ({ rank }, position) => {
    const here = racks.get(rackOf[position]) ?? { ranges: [], nodes: new Set() };
    racks.set(rackOf[position], here);
    here.nodes.add(position);
    const last = here.ranges.at(-1);
    if (last?.[1] === rank - 1) last[1] = rank;
    else here.ranges.push([rank, rank]);
  });
  let before = "";
  const rows = [...racks].slice(0, MOST_RACKS).flatMap(([rack, { ranges, nodes }]) => {
    const { path, size } = floor.racks[rack];
    const above = aboveRack(floor, path);
    const heading = above !== before && just("h4", (before = above));
    const written = ranges.slice(0, MOST_RANGES).map(([first, last]) => (first === last ? first : `${first}–${last}`));
    const row = just(
      "p.row",
      element("span.name", { title: domain(floor, path) }, domain(floor, path)),
      element(
        "span.gauge",
        { title: `${nodes.size} of its ${counted(size, "node")}` },
        element("i.own", { style: `width: ${(100 * nodes.size) / size}%` }),
      ),
      just("span.figures", written.join(", ") + (ranges.length > MOST_RANGES ? ", …" : "")),
    );
    return [heading, row];
  });
  const more = racks.size > MOST_RACKS && just("p.soft", `and ${racks.size - MOST_RACKS} more`);
  return just(`div.${classes}`, just("h3", title), ...rows, more);
}
