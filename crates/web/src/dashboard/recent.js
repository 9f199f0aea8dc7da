// Repairs, evictions and moves, newest first.

import { element, just } from "./dom.js";
import { clock, relative, sentence } from "./words.js";

/** @param {Cluster} cluster */
export function recent({ view, jobs }) {
  if (!view.recent.length) return [just("p.empty", "Nothing has been repaired, evicted or moved yet.")];
  return view.recent.map(({ at, job, what, note }) => {
    const words = what.replace(/\B[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
    return just(
      "div.happening",
      just(
        "p.row",
        just(`span.badge.${tone(what)}`, words),
        jobs.has(job) ? element("button.link.name", { "data-job": job }, job) : just("span.name", job),
        element("time.soft", { title: clock(at, view) }, relative(at, view)),
      ),
      just("p.soft", sentence(note, view)),
    );
  });
}

/** @param {string} what */
function tone(what) {
  if (/lost|fail|release/i.test(what)) return "bad";
  if (/repaired/i.test(what)) return "good";
  return /mov|defragment|tighten/i.test(what) ? "calm" : "warn";
}
