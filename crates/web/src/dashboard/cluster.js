// A view, indexed for drawing: who is on each node, and what the user's choices single out.

import { assignJobColours, assignQueueColours } from "./colours.js";

/** @param {Floor} floor @param {View} view @param {Cluster | undefined} before @returns {Cluster} */
export function index(floor, view, before) {
  /** @type {Cluster["seats"]} */
  const seats = new Array(floor.names.length);
  const holders = new Map();
  for (const job of view.jobs) {
    eachSeat(job, job.ranks, (seat, position) => (seats[position] ??= []).push(seat));
    eachSeat(job, job.held, (seat, position) => holders.set(position, seat));
  }
  const rackOf = before?.floor === floor ? before.rackOf : racksByPosition(floor);
  return {
    floor,
    view,
    jobs: new Map(view.jobs.map((job) => [job.name, job])),
    rackOf,
    seats,
    holders,
    jobColours: assignJobColours(view.jobs, rackOf, before?.jobColours),
    queueColours: assignQueueColours(view.queues),
  };
}

/** @param {Floor} floor */
function racksByPosition(floor) {
  const racks = new Uint32Array(floor.names.length);
  let first = 0;
  floor.racks.forEach(({ size }, rack) => racks.fill(rack, first, (first += size)));
  return racks;
}

/**
 * In the order of ranks.
 *
 * @param {Job} job
 *
 * @param {Run[] | undefined} runs
 *
 * @param {(seat: Seat, position: number) => void} visit
 */
export function eachSeat(job, runs, visit) {
  let [role, roleEnd] = [-1, 0];
  for (const [first, position, count] of runs ?? []) {
    for (let rank = first; rank < first + count; rank++) {
      while (rank >= roleEnd) roleEnd += job.roles[++role][1];
      visit({ job, rank, gpus: job.roles[role][2] }, position + rank - first);
    }
  }
}

/** @param {Job} job */
export const pods = (job) => job.roles.reduce((sum, role) => sum + role[1], 0);

/** @param {Job} job */
export const isWaiting = (job) => job.state === "waiting" || job.state === "invalid";

/** The letters of nodes that are out of service are capitals. @param {string} state */
export const isDown = (state) => state < "a";

/** @param {Cluster} cluster @param {Choices} choices @returns {Focus} */
export function focus({ floor, view, jobs, seats }, choices) {
  const words = choices.find.trim().toLowerCase();
  const has = (/** @type {string} */ text) => text.toLowerCase().includes(words);
  const named = floor.names.map((name) => words !== "" && has(name));
  const guests = new Set(named.flatMap((is, position) => (is && seats[position]?.map((seat) => seat.job)) || []));
  const queues = new Set(view.queues.filter((queue) => queue.path.includes(choices.queue)).map((queue) => queue.name));
  const isFound = (/** @type {Job} */ job) => has(job.name) || has(job.queue) || guests.has(job);
  const listed = new Set(view.jobs.filter((job) => (!choices.queue || queues.has(job.queue)) && isFound(job)));
  const job = jobs.get(choices.job);
  return {
    job,
    isAll: !job && !words && !choices.queue,
    hasJob: (job) => listed.has(job),
    hasNode: (position) => named[position],
  };
}
