// The lists of waiting and running jobs.

import { isWaiting } from "./cluster.js";
import { colourOf, css } from "./colours.js";
import { element, just, swatch } from "./dom.js";
import { clock, number, ratio, relative, sentence, severity, span } from "./words.js";

const MOST_ROWS = 100;

/** @type {Record<Job["state"], [tone: string, word: string]>} */
const STATES = {
  running: ["good", "Running"],
  incomplete: ["bad", "Short of pods"],
  leaving: ["warn", "Leaving"],
  waiting: ["warn", "Waiting"],
  invalid: ["bad", "Invalid"],
};

/** @param {Job} job */
export function stateBadge(job) {
  const [tone, word] = STATES[job.state];
  return just(`span.badge.${tone}`, job.state === "waiting" && job.held ? "Reserved" : word);
}

/** The list that the page began with, which does not change under its reader. @type {string | undefined} */
let firstList;

/**
 * Until the user picks a list, it is that of the waiting jobs, if there were any.
 *
 * @param {Cluster} cluster
 *
 * @param {Choices} choices
 *
 * @param {Focus} focus
 */
export function lists(cluster, choices, focus) {
  const listed = cluster.view.jobs.filter(focus.hasJob);
  const [waiting, running] = [listed.filter(isWaiting), listed.filter((job) => !isWaiting(job))];
  const isNarrowed = Boolean(choices.queue || choices.find.trim());
  const likely = waiting.length ? "waiting" : "running";
  const list = choices.list || (isNarrowed ? likely : (firstList ??= likely));
  const unlisted = isNarrowed ? 0 : cluster.view.unlisted;
  const tab = (/** @type {string} */ name, /** @type {string} */ title, /** @type {number} */ count) =>
    element(
      "button.tab",
      { "data-list": name, "aria-pressed": String(list === name) },
      title,
      just("span.count", number(count)),
    );
  const tabs = [
    tab("waiting", "Waiting", waiting.length + unlisted),
    tab("running", "Running", running.length),
    choices.queue && element("button.plain.filter", { "data-queue": choices.queue }, `Queue ${choices.queue} ×`),
  ];
  running.sort((a, b) => Number(a.state === "running") - Number(b.state === "running") || b.gpus - a.gpus);
  const [jobs, columns] =
    list === "waiting" ? [waiting, waitingColumns(cluster.view)] : [running, runningColumns(cluster.view)];
  const more = Math.max(0, jobs.length - MOST_ROWS) + (list === "waiting" ? unlisted : 0);
  const nothing = isNarrowed ? `No ${list} job matches.` : `Nothing is ${list}.`;
  const body = [
    jobs.length ? table(cluster, jobs.slice(0, MOST_ROWS), columns, choices) : just("p.empty", nothing),
    more > 0 && just("p.empty", `${number(more)} more are not listed. Find one by name, or choose a queue.`),
  ];
  return { tabs, body };
}

/** @typedef {[kind: string, heading: string, cell: (job: Job) => import("./dom.js").Child]} Column */

/** @param {View} view @returns {Column[]} */
function waitingColumns(view) {
  const start = (/** @type {number} */ time) =>
    just("span", `${clock(time, view)} `, just("span.soft", relative(time, view)));
  return [
    ["figure", "Age", (job) => span(view.now - job.submitted)],
    [
      "start",
      "Expected start",
      (job) => (job.expected_start === undefined ? just("span.soft", "unknown") : start(job.expected_start)),
    ],
    ["why", "Why", (job) => just("span.clamped", sentence(job.reason ?? "It has yet to be tried.", view))],
  ];
}

/** @param {View} view @returns {Column[]} */
function runningColumns(view) {
  return [
    ["figure", "Ran", (job) => job.started !== undefined && span(view.now - job.started)],
    [
      "figure slowdown",
      "Slowdown",
      (job) => job.slowdown !== undefined && just(`span.${severity(job.slowdown)}`, ratio(job.slowdown)),
    ],
    ["where", "Where", (job) => job.spread],
    ["layout", "Layout", (job) => just("code", job.layout)],
  ];
}

/** @param {Cluster} cluster @param {Job[]} jobs @param {Column[]} own @param {Choices} choices */
function table(cluster, jobs, own, choices) {
  const name = (/** @type {Job} */ job) =>
    just(
      "span.row",
      swatch(
        job.ranks || choices.colour === "queue"
          ? css(colourOf(cluster, job, choices.colour))
          : job.held
            ? "var(--reserved)"
            : "var(--free)",
      ),
      element("button.link.name", { title: job.name }, job.name),
      !["running", "waiting"].includes(job.state) && stateBadge(job),
    );
  /** @type {Column[]} */
  const columns = [
    ["job", "Job", name],
    ["of", "Queue", (job) => job.queue],
    ["figure", "GPUs", (job) => number(job.gpus)],
    ...own,
  ];
  const row = (/** @type {Job} */ job) =>
    element(
      job.name === choices.job ? "tr.chosen" : "tr",
      { "data-job": job.name },
      ...columns.map(([kind, , cell]) => element("td", { class: kind }, cell(job))),
    );
  const headings = columns.map(([kind, heading]) => element("th", { class: kind, scope: "col" }, heading));
  return just("table", just("thead", just("tr", ...headings)), just("tbody", ...jobs.map(row)));
}
