// Each queue against its quota.

import { css } from "./colours.js";
import { element, just, swatch } from "./dom.js";
import { number, unit } from "./words.js";

/** @param {Cluster} cluster @param {Choices} choices */
export function queues({ view, queueColours }, choices) {
  return view.queues.map((queue) => {
    const colour = css(queueColours.get(queue.name));
    const [first, ...rest] = queue.gauges;
    const counts = `${number(queue.running)} running${queue.waiting ? `, ${number(queue.waiting)} waiting` : ""}`;
    return element(
      "button.queue",
      {
        "data-queue": queue.name,
        "aria-pressed": String(queue.name === choices.queue),
        style: `--depth: ${queue.path.length - 1}; --colour: ${colour}`,
      },
      just(
        "span.row",
        swatch(colour),
        just("b.name", queue.name),
        just("span.soft.counts", counts),
        first && figures(first),
      ),
      bar(first),
      ...rest.flatMap((gauge) => [just("span.row", figures(gauge)), bar(gauge)]),
      queue.problem && just("span.bad", queue.problem),
    );
  });
}

/** @param {Gauge} gauge */
function figures({ resource, used, quota }) {
  const [name, one] = unit(resource);
  return just(
    "span.figures",
    number(used / one),
    just("span.soft", `${quota === null ? "" : ` / ${number(quota / one)}`} ${name}`),
  );
}

/** Solid within the quota, striped where it is borrowed, and faint for what waits. @param {Gauge | undefined} gauge */
function bar(gauge) {
  if (!gauge) return just("span.gauge");
  const { resource, used, wanted, quota, limit } = gauge;
  const own = Math.min(used, quota ?? 0);
  const firm = Math.max(used, quota ?? 0, 1);
  // A long line of waiting work, or a distant limit, would squeeze the rest out of sight.
  const whole = Math.min(Math.max(firm, used + wanted, limit ?? 0), 2 * firm);
  const percent = (/** @type {number} */ amount) => `${((100 * amount) / whole).toFixed(1)}%`;
  const part = (/** @type {string} */ kind, /** @type {number} */ amount) =>
    element(`i.${kind}`, { style: `width: ${percent(amount)}` });
  const mark = (/** @type {string} */ kind, /** @type {number | null} */ at) =>
    !!at && at <= whole && element(`i.${kind}`, { style: `left: ${percent(at)}` });
  const [name, one] = unit(resource);
  const facts = Object.entries({ used, quota, borrowed: used - own, "waiting for": wanted, limit });
  const stated = facts.flatMap(([word, amount]) => (amount === null ? [] : `${word} ${number(amount / one)}`));
  const title = `${name}: ${stated.join(", ")}`;
  const parts = [part("own", own), part("borrowed", used - own), part("wanted", Math.min(wanted, whole - used))];
  return element("span.gauge", { title }, ...parts, mark("quota", quota), mark("limit", limit));
}
