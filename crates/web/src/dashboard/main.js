// Joins the parts: views and the user's choices come in, and every part is shown again.

import { focus, index } from "./cluster.js";
import { detail } from "./detail.js";
import { byId, show } from "./dom.js";
import { lists } from "./jobs.js";
import { legend } from "./legend.js";
import { RackMap } from "./map.js";
import { poll } from "./poll.js";
import { queues } from "./queues.js";
import { recent } from "./recent.js";
import { mode, summary } from "./summary.js";

/** @type {Choices} */
const DEFAULTS = { colour: "job", list: "", job: "", queue: "", find: "" };

const find = /** @type {HTMLInputElement} */ (byId("find"));
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const map = new RackMap((job) => choose({ job: job?.name ?? "" }));
/** @type {Cluster | undefined} */
let cluster;
let choices = DEFAULTS;
let isPaused = false;

function render() {
  if (!cluster) return;
  const singled = focus(cluster, choices);
  const { tabs, body } = lists(cluster, choices, singled);
  document.querySelector("main")?.removeAttribute("hidden");
  for (const button of document.querySelectorAll("[data-colour]")) {
    button.ariaPressed = String(button.getAttribute("data-colour") === choices.colour);
  }
  show(byId("mode"), mode(cluster.view));
  show(byId("summary"), summary(cluster));
  show(byId("legend"), legend(cluster, choices.colour));
  show(byId("tabs"), tabs);
  show(byId("jobs"), body);
  show(byId("detail"), choices.job ? detail(cluster, choices) : []);
  byId("detail").hidden = !choices.job;
  show(byId("queues"), queues(cluster, choices));
  show(byId("recent"), recent(cluster));
  map.show({ cluster, focus: singled, colour: choices.colour });
}

/** @param {Partial<Choices>} change */
function choose(change) {
  choices = { ...choices, ...change };
  if (find.value !== choices.find) find.value = choices.find;
  const made = Object.entries(choices).filter(([key, value]) => value !== DEFAULTS[/** @type {keyof Choices} */ (key)]);
  history.replaceState(null, "", made.length ? `#${new URLSearchParams(made)}` : location.pathname);
  render();
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const among = (/** @type {"colour" | "list"} */ key, /** @type {string[]} */ words) =>
    words.find((word) => word === given.get(key)) ?? DEFAULTS[key];
  const [job, queue, find] = ["job", "queue", "find"].map((key) => given.get(key) ?? "");
  choose({
    colour: among("colour", ["queue", "health"]),
    list: among("list", ["waiting", "running"]),
    job,
    queue,
    find,
  });
}

/** @param {boolean} isDark */
function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  map.restyle();
}

document.addEventListener("click", ({ target }) => {
  const control =
    target instanceof Element && target.closest("[data-job], [data-queue], [data-colour], [data-list], [data-zoom]");
  if (!(control instanceof HTMLElement)) return;
  const { job, queue, colour, list, zoom } = control.dataset;
  if (job !== undefined) choose({ job: job === choices.job ? "" : job });
  if (queue !== undefined) choose({ queue: queue === choices.queue ? "" : queue, job: "" });
  if (colour) choose({ colour });
  if (list) choose({ list });
  if (zoom) map.zoom(Number(zoom));
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") choose({ job: "", queue: "", find: "" });
  if (event.key === "/" && event.target !== find) {
    event.preventDefault();
    find.focus();
  }
});
find.addEventListener("input", () => choose({ find: find.value, job: "" }));
byId("pause").addEventListener("click", () => {
  isPaused = !isPaused;
  Object.assign(byId("pause"), { ariaPressed: String(isPaused), textContent: isPaused ? "Paused" : "Pause" });
});
byId("theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
addEventListener("hashchange", readAddress);

setTheme(prefersDark.matches);
readAddress();
poll(
  () => !isPaused && !document.hidden,
  (floor, view) => {
    cluster = index(floor, view, cluster);
    render();
  },
  (trouble) => Object.assign(byId("notice"), { textContent: trouble, hidden: !trouble }),
);
