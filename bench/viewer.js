// Runs in the viewer's page for viewer.py. Gives the milliseconds from each kind of input to the next paint.
/* global document, requestAnimationFrame, KeyboardEvent, MouseEvent */

const ROUNDS = 9;

/** @type {(id: string, event: Event) => boolean} */
const send = (id, event) => document.getElementById(id).dispatchEvent(event);
/** @type {(id: string, key: string) => boolean} */
const press = (id, key) => send(id, new KeyboardEvent("keydown", { key, bubbles: true }));
/** @type {(type: string, x: number, y: number) => boolean} */
const point = (type, x, y) => {
  const { left, top } = document.getElementById("flame-canvas").getBoundingClientRect();
  return send("flame-canvas", new MouseEvent(type, { clientX: left + x, clientY: top + y }));
};
const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

/** @type {Record<string, (round: number) => void>} */
const actions = {
  hover: (round) => point("mousemove", 26 + round, 120),
  scroll: (round) => document.getElementById("flame").scrollTo(0, 20 * (ROUNDS - 1 - round)),
  search(round) {
    document.getElementById("search").value = round === ROUNDS - 1 ? "" : `work${round}`;
    send("search", new Event("input"));
  },
  "change the range": (round) => press("timeline", round % 2 ? "ArrowDown" : "ArrowUp"),
  "zoom, with the source panel"(round) {
    if (round === 0) press("timeline", "ArrowDown");
    point("click", 6, 40 + 19 * round);
  },
  "switch to or from inverted": (round) => press("flame", round % 2 ? "1" : "2"),
};

globalThis.measureViewer = async () => {
  const medians = [];
  for (const [name, act] of Object.entries(actions)) {
    const times = [];
    for (let round = 0; round < ROUNDS; round++) {
      await painted();
      const start = performance.now();
      act(round);
      await painted();
      times.push(performance.now() - start);
    }
    medians.push([name, times.sort((a, b) => a - b)[(ROUNDS - 1) / 2]]);
  }
  return medians;
};
