// Which colour each job and queue has. The colours themselves are in the style sheet.

/** As many as the style sheet defines. Red and amber are not among them: those mean down and reserved. */
export const COLOURS = 12;

/** @param {number | undefined} number */
export const css = (number) => (number === undefined ? "var(--other)" : `var(--c${number})`);

/**
 * A job keeps its colour while it lasts. A new one takes the colour that is rarest in its racks, then in the cluster.
 * @param {Job[]} jobs @param {Uint32Array} rackOf @param {Map<string, number>} [before]
 */
export function assignJobColours(jobs, rackOf, before = new Map()) {
  /** @type {Map<string, number>} */
  const colours = new Map();
  const inRack = new Uint32Array(((rackOf.at(-1) ?? 0) + 3) * COLOURS);
  const inAll = new Array(COLOURS).fill(0);
  // Counted from 1, so that every rack has two neighbours.
  const racksOf = (/** @type {Job} */ job) =>
    (job.ranks ?? []).flatMap(([, at, count]) => {
      const [first, last] = [rackOf[at] + 1, rackOf[at + count - 1] + 1];
      return Array.from({ length: last - first + 1 }, (_, step) => first + step);
    });
  const give = (/** @type {Job} */ job, /** @type {number} */ colour) => {
    colours.set(job.name, colour);
    inAll[colour] += job.gpus;
    for (const rack of racksOf(job)) inRack[rack * COLOURS + colour]++;
  };
  const placed = jobs.filter((job) => job.ranks);
  for (const job of placed) {
    const colour = before.get(job.name);
    if (colour !== undefined) give(job, colour);
  }
  for (const job of placed.filter((job) => !colours.has(job.name)).sort((a, b) => b.gpus - a.gpus)) {
    const racks = racksOf(job);
    const clashes = inAll.map((_, colour) => {
      const uses = (/** @type {number} */ rack) => inRack[rack * COLOURS + colour];
      return racks.reduce((sum, rack) => sum + 4 * uses(rack) + uses(rack - 1) + uses(rack + 1), 0);
    });
    give(job, [...inAll.keys()].sort((a, b) => clashes[a] - clashes[b] || inAll[a] - inAll[b])[0]);
  }
  return colours;
}

/** Queues without children come first, since jobs are mostly theirs. @param {Queue[]} queues */
export function assignQueueColours(queues) {
  const parents = new Set(queues.flatMap((queue) => queue.path.slice(0, -1)));
  const ordered = [false, true].flatMap((isParent) => queues.filter((queue) => parents.has(queue.name) === isParent));
  return new Map(ordered.map((queue, at) => [queue.name, at % COLOURS]));
}

/**
 * The number of a job's colour, under the chosen colouring.
 *
 * @param {Cluster} cluster
 *
 * @param {Job} job
 *
 * @param {string} by
 */
export function colourOf(cluster, job, by) {
  return by === "queue" ? cluster.queueColours.get(job.queue) : cluster.jobColours.get(job.name);
}
