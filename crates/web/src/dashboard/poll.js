// Fetches a view every second, while somebody is looking.

const EVERY = 1000;
const PATIENCE = 60_000;

/**
 * @param {() => boolean} isWanted
 * @param {(floor: Floor, view: View) => void} hear
 * @param {(trouble: string) => void} complain With "" once all is well again.
 */
export async function poll(isWanted, hear, complain) {
  /** @type {Floor | undefined} */
  let floor;
  let version = "";
  for (;;) {
    const pause = new Promise((resolve) => setTimeout(resolve, EVERY));
    const answer = isWanted() ? await ask(version) : undefined;
    if (typeof answer === "string") {
      complain(floor ? `${answer} What is shown is out of date.` : answer);
    } else if (answer && isWanted()) {
      floor = answer.floor ?? floor;
      version = answer.view.floor;
      complain("");
      // On its own, so that a view that cannot be drawn does not end the polling.
      queueMicrotask(() => floor && hear(floor, answer.view));
    }
    await pause;
  }
}

/** @param {string} version Of the floor plan that is known. @returns {Promise<Answer | string>} */
async function ask(version) {
  try {
    const response = await fetch(`view.json?floor=${version}`, { signal: AbortSignal.timeout(PATIENCE) });
    if (response.ok) return await response.json();
    if (response.status === 503)
      return "This replica is a standby, or has yet to read the cluster. Only the leader has a view.";
    return `The scheduler answered with status ${response.status}.`;
  } catch {
    return "The scheduler cannot be reached. Trying again.";
  }
}
