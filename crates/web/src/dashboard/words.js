// Numbers, times and states as people read them. Times are in UTC, as in the scheduler's reasons.

const DAY = 86_400_000;
const NUMBERS = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });

/** @type {Record<string, string>} */
export const NODE_STATES = {
  f: "Free",
  b: "Busy",
  s: "Spare",
  l: "Spare, lent out",
  r: "Reserved",
  N: "Not ready",
  U: "Unhealthy",
  F: "Back, but fails too often",
  L: "About to be drained",
  K: "Runs a pod of unknown size",
  C: "Cordoned or tainted",
};

/** @param {number} value */
export const number = (value) => NUMBERS.format(value);

/** "1 pod", "2 pods". @param {number} count @param {string} noun */
export function counted(count, noun) {
  const plural = noun.endsWith("leaf") ? `${noun.slice(0, -1)}ves` : noun.endsWith("switch") ? `${noun}es` : `${noun}s`;
  return `${number(count)} ${count === 1 ? noun : plural}`;
}

/** @param {number} value */
export const ratio = (value) => `${value.toFixed(2)}×`;

/** The class that marks a slowdown as worth a look. @param {number} slowdown */
export const severity = (slowdown) => (slowdown >= 1.25 ? "bad" : slowdown >= 1.05 ? "warn" : "good");

/** "45s", "12m", "3h05m", "2d4h". @param {number} millis */
export function span(millis) {
  if (millis < 60_000) return `${Math.max(0, Math.floor(millis / 1000))}s`;
  const all = Math.round(millis / 60_000);
  const [days, hours, minutes] = [Math.floor(all / 1440), Math.floor(all / 60) % 24, all % 60];
  if (days) return hours ? `${days}d${hours}h` : `${days}d`;
  if (hours) return minutes ? `${hours}h${String(minutes).padStart(2, "0")}m` : `${hours}h`;
  return `${minutes}m`;
}

/** "in 2h", "5m ago", "now". @param {number} time @param {View} view */
export function relative(time, { now }) {
  return Math.abs(time - now) < 1000 ? "now" : time > now ? `in ${span(time - now)}` : `${span(now - time)} ago`;
}

/** "14:05", with the day if it is not today. @param {number} time @param {View} view */
export function clock(time, { now, mode }) {
  // What is to come is rounded up to the minute, as in reasons.
  const shown = time > now ? time + 59_999 : time;
  const [date, day] = [new Date(shown), Math.floor(shown / DAY)];
  if (Number.isNaN(date.getTime())) return "a time beyond the calendar";
  const [calendar, hours] = date.toISOString().split("T");
  if (day === Math.floor(now / DAY)) return hours.slice(0, 5);
  return `${mode === "simulated" ? `day ${day + 1}` : calendar} ${hours.slice(0, 5)}`;
}

/** A scheduler's sentence, without what goes without saying here. @param {string} text @param {View} view */
export function sentence(text, view) {
  const brief = text.replace(/\bJob (default\/|(?=[\w.-]+\/))/g, "");
  // A simulation's calendar begins in 1970.
  if (view.mode !== "simulated") return brief;
  return brief.replace(/(\d{4}-\d\d-\d\d) (\d\d:\d\d) UTC/g, (_, date, time) =>
    clock(Date.parse(`${date}T${time}Z`), view),
  );
}

/**
 * How a resource's amounts are shown: its name, and what one of them is.
 *
 * @param {string} resource
 *
 * @returns {[string, number]}
 */
export function unit(resource) {
  const [, plain = resource, pool = ""] = /^(.*)( \(.*\))$/.exec(resource) ?? [];
  if (plain === "cpu") return [`CPUs${pool}`, 1000];
  if (plain === "memory") return [`GiB${pool}`, 2 ** 30];
  return [plain === "nvidia.com/gpu" ? `GPUs${pool}` : resource, 1];
}

/** @typedef {(string | null)[]} Path */

/**
 * "rack r3", or "no rack" for nodes that lack the label.
 *
 * @param {Floor} floor
 *
 * @param {Path} path
 *
 * @param {number} depth
 */
export function domain(floor, path, depth = path.length - 1) {
  if (depth < 0) return "all nodes";
  return path[depth] === null ? `no ${floor.levels[depth]}` : `${floor.levels[depth]} ${path[depth]}`;
}

/** @type {WeakMap<Floor, number[]>} */
const dividingDepths = new WeakMap();

/** "zone a › block b2", without the levels that have only one domain. @param {Floor} floor @param {Path} path */
export function aboveRack(floor, path) {
  const divides = (/** @type {number} */ depth) => floor.racks.some((rack) => rack.path[depth] !== path[depth]);
  const depths = dividingDepths.get(floor) ?? [...path.slice(0, -1).keys()].filter(divides);
  dividingDepths.set(floor, depths);
  return depths.map((depth) => domain(floor, path, depth)).join(" › ");
}
