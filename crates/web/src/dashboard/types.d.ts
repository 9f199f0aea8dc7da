// What `view.json` holds, as crates/cli/src/dashboard/view/ writes it, and what the page makes of it.
// Times are milliseconds since 1970. A position is a node's place in the floor plan.

interface Answer {
  /** Null if the page has it already. */
  floor: Floor | null;
  view: View;
}

interface Floor {
  levels: string[];
  racks: { path: (string | null)[]; size: number }[];
  names: string[];
  gpus: number[];
  is_flat: boolean;
}

interface View {
  now: number;
  mode: "live" | "shadow" | "simulated";
  floor: string;
  nodes: { states: string; used: number[]; total: Counts };
  jobs: Job[];
  unlisted: number;
  queues: Queue[];
  recent: { at: number; job: string; what: string; note: string }[];
}

type Counts = Record<"nodes" | "free" | "busy" | "reserved" | "down" | "spare" | "lent" | "gpus" | "idle_gpus", number>;

type Run = [rank: number, position: number, count: number];

interface Job {
  name: string;
  state: "running" | "incomplete" | "leaving" | "waiting" | "invalid";
  queue: string;
  priority: number;
  disruption: string;
  gpus: number;
  roles: [role: string, pods: number, gpus: number][];
  submitted: number;
  started?: number;
  ends?: number;
  expected_start?: number;
  ranks?: Run[];
  held?: Run[];
  spread?: string;
  layout?: string;
  slowdown?: number;
  step_s?: number;
  reason?: string;
}

interface Queue {
  name: string;
  path: string[];
  running: number;
  waiting: number;
  problem: string | null;
  gauges: Gauge[];
}

interface Gauge {
  resource: string;
  used: number;
  wanted: number;
  quota: number | null;
  limit: number | null;
}

/** A member on a node. */
interface Seat {
  job: Job;
  rank: number;
  gpus: number;
}

interface Cluster {
  floor: Floor;
  view: View;
  jobs: Map<string, Job>;
  /** By position. */
  rackOf: Uint32Array;
  seats: (Seat[] | undefined)[];
  holders: Map<number, Seat>;
  /** Numbers in the palette, by name. */
  jobColours: Map<string, number>;
  queueColours: Map<string, number>;
}

/** What the user has chosen. It is kept in the address, so that a link shows the same. */
interface Choices {
  colour: string;
  list: string;
  job: string;
  queue: string;
  find: string;
}

/** What the choices single out. */
interface Focus {
  job: Job | undefined;
  /** Whether nothing is singled out. */
  isAll: boolean;
  hasJob(job: Job): boolean;
  hasNode(position: number): boolean;
}

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

interface RackBox extends Box {
  first: number;
  size: number;
  columns: number;
  label: string;
}

interface Geometry {
  /** From one node to the next. */
  pitchX: number;
  pitchY: number;
  height: number;
  racks: RackBox[];
  /** The domains one level above the racks. */
  groups: (Box & { label: string })[];
}
