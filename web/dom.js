// Building elements. Text only ever goes in as text nodes: no name can become markup.

/** @typedef {Node | string | false} Content False is left out. */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Content[]} contents
 */
export function make(tag, className = "", ...contents) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  fill(element, contents);
  return element;
}

/**
 * @param {Element} element
 * @param {Content[]} contents
 */
export function fill(element, contents) {
  element.replaceChildren();
  for (const content of contents) {
    if (content !== false) element.append(content);
  }
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {Content[]} contents
 */
export function makeButton(className, action, ...contents) {
  const button = make("button", className, ...contents);
  button.addEventListener("click", action);
  return button;
}

/**
 * Like fill, but where a button with a name had the focus, its successor gets it.
 * @param {Element} element
 * @param {Content[]} contents
 */
export function refill(element, contents) {
  const focused = element.querySelector("button:focus")?.getAttribute("name");
  fill(element, contents);
  [...element.querySelectorAll("button")].find(({ name }) => name === focused)?.focus();
}

/**
 * Clears a canvas and gives it one pixel for each of the screen's. Drawing is then in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function beginDrawing(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = "middle";
  return context;
}

/**
 * @param {() => void} work
 * @returns {() => void} Asks for the work to be done before the next paint, once however often it is called.
 */
export function oncePerFrame(work) {
  let pending = false;
  return () => {
    if (pending) return;
    pending = true;
    requestAnimationFrame(() => {
      pending = false;
      work();
    });
  };
}

/**
 * Acts on plain keys, and leaves the browser's own shortcuts and typing in fields alone.
 * @param {HTMLElement} element
 * @param {Record<string, () => void>} actions By KeyboardEvent.key.
 */
export function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    if (event.ctrlKey || event.metaKey || event.altKey || (typing && event.key !== "Escape")) return;
    if (!Object.hasOwn(actions, event.key) || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key]();
  });
}

/**
 * Has the arrow keys go through the buttons in an element.
 * @param {HTMLElement} element
 */
export function walkButtonsByKeys(element) {
  /** @param {number} direction */
  const move = (direction) => {
    const buttons = [...element.querySelectorAll("button")];
    buttons[buttons.findIndex((button) => button === document.activeElement) + direction]?.focus();
  };
  onKeys(element, { ArrowUp: () => move(-1), ArrowDown: () => move(1) });
}

/**
 * @param {MouseEvent} event
 * @param {Content[]} contents None hides the tooltip.
 */
export function showTooltip(event, contents) {
  const tooltip = byId("tooltip");
  const gap = 14;
  fill(tooltip, contents);
  tooltip.hidden = contents.length === 0;
  const fitsBelow = event.clientY + gap + tooltip.offsetHeight < innerHeight;
  const x = Math.max(0, Math.min(event.clientX + gap, innerWidth - tooltip.offsetWidth - gap));
  const y = fitsBelow ? event.clientY + gap : event.clientY - gap - tooltip.offsetHeight;
  tooltip.style.translate = `${x}px ${y}px`;
}
