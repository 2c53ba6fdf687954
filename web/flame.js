// The flame graph, with its root at the top. The canvas is the size of the window and draws only the rows in view.
import { beginDrawing, byId, oncePerFrame, onKeys, showTooltip } from "./dom.js";
import { withoutPackage } from "./format.js";
import { themed } from "./theme.js";
import { CallNode } from "./tree.js";

const ROW_HEIGHT = 19;
const MIN_LETTERS = 3;
const MIN_BOX_WIDTH = 0.5;
const MIN_LABEL_WIDTH = 28;
const LABEL_PADDING = 4;
const STRIPE_HEIGHT = 3;

/**
 * @typedef {object} Box
 * @property {CallNode} node
 * @property {number} x
 * @property {number} width
 * @property {boolean} [crowd] It stands for a run of siblings, each too narrow to see, of which the node is the first.
 *
 * @typedef {object} Look How a box is painted. Colours are names for themed().
 * @property {string} colour
 * @property {number} opacity
 * @property {boolean} [italic]
 * @property {{colour: string, share: number}[]} [stripe] Along its lower edge.
 *
 * @typedef {object} Painter
 * @property {(node: CallNode) => Look} lookOf
 * @property {(node: CallNode) => import("./dom.js").Content[]} describe
 */

export class FlameGraph {
  /** @type {Box[][]} */ #rows = [];
  /** @type {import("./search.js").Search | null} */ #search = null;
  /** @type {number[]} Outlives a selection that lacks it, so that the zoom comes back. */ #zoomPath = [];
  #scroller = byId("flame");
  #canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));
  #root;
  #zoom;
  #cursor;
  redraw = oncePerFrame(() => this.#draw());

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {Painter} painter
   * @param {(fn: number) => void} onPick
   */
  constructor(selection, painter, onPick) {
    this.painter = painter;
    this.onPick = onPick;
    this.#root = this.#zoom = this.#cursor = new CallNode(selection, false);

    new ResizeObserver(this.redraw).observe(this.#scroller);
    this.#scroller.addEventListener("scroll", this.redraw);
    this.#canvas.addEventListener("mousemove", (event) => this.#hover(event, this.#boxAt(event)));
    this.#canvas.addEventListener("mouseleave", (event) => this.#hover(event));
    this.#canvas.addEventListener("click", (event) => {
      const box = this.#boxAt(event);
      if (box) this.#pick(box.crowd ? (box.node.parent ?? box.node) : box.node);
      this.#hover(event);
    });
    onKeys(this.#scroller, {
      ArrowUp: () => this.#moveTo(this.#cursor.parent),
      ArrowDown: () => this.#moveTo(heaviest(this.#cursor.children)),
      ArrowLeft: () => this.#moveTo(this.#neighbour(-1)),
      ArrowRight: () => this.#moveTo(this.#neighbour(1)),
      Enter: () => this.#pick(this.#cursor),
      Backspace: () => this.#pick(this.#zoom.lineage.findLast((node) => node.weight > this.#zoom.weight) ?? this.#root),
    });
  }

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {boolean} inverted
   * @param {import("./search.js").Search | null} search
   */
  show(selection, inverted, search) {
    if (inverted !== this.#root.inverted) this.resetZoom();
    if (selection !== this.#root.selection || inverted !== this.#root.inverted) {
      this.#root = new CallNode(selection, inverted);
      this.#zoom = this.#root.follow(this.#zoomPath);
      this.#cursor = this.#root.follow(this.#cursor.path);
    }
    this.#search = search;
    this.#draw();
  }

  /**
   * Zooms to the frame with the heaviest call of a function that was searched for.
   * @param {import("./search.js").Search} search
   */
  pickMatch(search) {
    const { selection, inverted } = this.#root;
    const { profile } = selection;
    const amounts = inverted ? selection.weight.self : selection.weight.total;
    let best = 0;
    for (let step = 1; step < amounts.length; step++) {
      if (search.functions[profile.function[step]] && amounts[step] > (best && amounts[best])) best = step;
    }
    const path = [];
    for (let step = best; step; step = inverted ? 0 : profile.parent[step]) path.unshift(profile.function[step]);
    if (best) this.#pick(this.#root.follow(path));
  }

  /** @returns {boolean} Whether it was zoomed. */
  resetZoom() {
    const wasZoomed = this.#zoom !== this.#root;
    this.#zoom = this.#cursor = this.#root;
    this.#zoomPath = [];
    this.#scroller.scrollTop = 0;
    this.redraw();
    return wasZoomed;
  }

  /** @param {CallNode} node */
  #pick(node) {
    this.#zoom = node;
    this.#zoomPath = node.path;
    this.onPick(node.function);
    // The panel that opens may cover the frame.
    requestAnimationFrame(() => this.#moveTo(node));
  }

  /** @param {CallNode | null | undefined} node */
  #moveTo(node) {
    if (!node) return;
    this.#cursor = node;
    this.#draw(); // The scroll range must reach the node first.
    const { scrollTop, clientHeight } = this.#scroller;
    const top = node.depth * ROW_HEIGHT;
    const margin = clientHeight / 3;
    this.#scroller.scrollTop = Math.min(top - margin, Math.max(scrollTop, top + ROW_HEIGHT + margin - clientHeight));
    const parts = this.painter.describe(node).map((part) => (part instanceof Node ? part.textContent : part));
    byId("status").textContent = parts.filter(Boolean).join(" · ");
  }

  /** @param {number} direction */
  #neighbour(direction) {
    const row = this.#rows[this.#cursor.depth]?.filter((box) => !box.crowd) ?? [];
    return row[row.findIndex((box) => box.node === this.#cursor) + direction]?.node;
  }

  /** @param {MouseEvent} event */
  #boxAt({ offsetX, offsetY }) {
    const row = this.#rows[Math.floor((offsetY + this.#scroller.scrollTop) / ROW_HEIGHT)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width);
  }

  /**
   * @param {MouseEvent} event
   * @param {Box} [box]
   */
  #hover(event, box) {
    showTooltip(event, !box ? [] : box.crowd ? ["Calls too narrow to show"] : this.painter.describe(box.node));
    this.#canvas.style.cursor = box ? "pointer" : "";
    // An element above the canvas, so that following the pointer needs no drawing.
    const outline = byId("flame-outline");
    outline.hidden = !box;
    if (!box) return;
    outline.style.translate = `${box.x}px ${box.node.depth * ROW_HEIGHT}px`;
    outline.style.width = `${box.width}px`;
    outline.style.height = `${ROW_HEIGHT}px`;
  }

  #draw() {
    const { scrollTop, clientHeight } = this.#scroller;
    if (!clientHeight) return;
    const first = Math.floor(scrollTop / ROW_HEIGHT);
    const end = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT);
    this.#canvas.style.height = `${clientHeight}px`;
    // Rows are laid out only half a screen ahead, so the scroll range grows on the way down.
    this.#rows = layOut(this.#zoom, this.#canvas.clientWidth, Math.max(end, this.#cursor.depth) + (end - first) / 2);
    byId("flame-extent").style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    byId("flame-outline").hidden = true;

    const context = beginDrawing(this.#canvas);
    for (const box of this.#rows.slice(first, end).flat()) {
      const y = box.node.depth * ROW_HEIGHT - scrollTop;
      if (box.crowd) fillBox(context, box, y, "unknown", 0.4);
      else this.#drawBox(context, box, y);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Box} box
   * @param {number} y
   */
  #drawBox(context, box, y) {
    const { node, x } = box;
    const look = node.parent ? this.painter.lookOf(node) : { colour: "unknown", opacity: 0.6 };
    const found = this.#search?.functions[node.function] === 1;
    const fade = !found && (this.#search || node.depth < this.#zoom.depth) ? 0.45 : 1;

    const { width, height } = fillBox(context, box, y, found ? "match" : look.colour, found ? 1 : look.opacity * fade);
    context.globalAlpha = fade;
    let left = x;
    for (const { colour, share } of (!found && width >= MIN_LABEL_WIDTH && look.stripe) || []) {
      context.fillStyle = themed(colour);
      context.fillRect(left, y + height - STRIPE_HEIGHT, share * width, STRIPE_HEIGHT);
      left += share * width;
    }

    context.globalAlpha = fade < 1 ? 0.7 : 1;
    if (width >= MIN_LABEL_WIDTH) {
      context.font = `${look.italic ? "italic " : ""}11.5px ${themed("font")}`;
      context.fillStyle = themed("frame-ink");
      const name = node.selection.profile.names[node.function] ?? "all";
      context.fillText(shorten(context, name, width - 2 * LABEL_PADDING), x + LABEL_PADDING, y + height / 2 + 0.5);
    }
    if (node === this.#cursor && node.parent) {
      context.strokeStyle = themed("ink");
      context.strokeRect(x + 0.5, y + 0.5, width - 1, height - 1);
    }
  }
}

/**
 * Leaves a gap below, and to the right where there is room.
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 * @param {number} y
 * @param {string} colour
 * @param {number} opacity
 */
function fillBox(context, { x, width }, y, colour, opacity) {
  const size = { width: width > 3 ? width - 1 : width, height: ROW_HEIGHT - 1 };
  context.globalAlpha = opacity;
  context.fillStyle = themed(colour);
  context.fillRect(x, y, size.width, size.height);
  return size;
}

/** @param {CallNode[]} nodes */
function heaviest(nodes) {
  return nodes.reduce((best, node) => (node.weight > best.weight ? node : best), nodes[0]);
}

/**
 * @param {CallNode} zoom
 * @param {number} fullWidth
 * @param {number} maxRows
 * @returns {Box[][]} The boxes that are wide enough to see, by depth and then from the left.
 */
function layOut(zoom, fullWidth, maxRows) {
  /** @type {Box[][]} */
  const rows = zoom.lineage.map((node) => [{ node, x: 0, width: fullWidth }]);
  while (rows.length < maxRows) {
    const row = rows[rows.length - 1].flatMap((box) => (box.crowd ? [] : layOutChildren(box)));
    if (row.length === 0) break;
    rows.push(row);
  }
  return rows;
}

/**
 * Narrow children are shown as crowds, as a gap would pass for the parent's own time.
 * @param {Box} parent
 */
function layOutChildren(parent) {
  /** @type {Box[]} */
  const boxes = [];
  let { x } = parent;
  for (const node of parent.node.children) {
    const width = (node.weight / parent.node.weight) * parent.width;
    const crowd = width < MIN_BOX_WIDTH;
    const last = boxes.at(-1);
    if (crowd && last?.crowd) last.width += width;
    else boxes.push({ node, x, width, crowd });
    x += width;
  }
  return boxes.filter(({ width }) => width >= MIN_BOX_WIDTH);
}

/**
 * A method's own name tells most, so its packages go first, then the end of its class, then the class.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} room
 */
function shorten(context, name, room) {
  if (context.measureText(name).width <= room) return name;
  const text = withoutPackage(name);
  if (context.measureText(text).width <= room) return text;
  const [, owner, separator, member] = /^([A-Z][\w$]*)(\.|::)([\w$<>~]+(?: \(.*)?)$/.exec(text) ?? [];
  if (!member) return cut(context, text, room);
  const rest = separator === "." ? member : separator + member;
  const start = cut(context, owner, room - context.measureText(rest).width);
  if (start) return start + rest;
  return context.measureText(`…${member}`).width <= room ? `…${member}` : cut(context, member, room);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 * @returns {string} The start of the text and an ellipsis, or nothing if too little fits to be read.
 */
function cut(context, text, room) {
  let length = Math.min(Math.floor((text.length * room) / context.measureText(text).width), text.length - 1);
  while (length >= MIN_LETTERS && context.measureText(`${text.slice(0, length)}…`).width > room) length--;
  return length >= MIN_LETTERS ? `${text.slice(0, length)}…` : "";
}
