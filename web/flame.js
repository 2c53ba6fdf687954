// The flame graph, with its root at the top. The canvas is the size of the window and draws only the rows in view.
import { beginDrawing, byId, oncePerFrame, onKeys, showTooltip } from "./dom.js";
import { shorten } from "./flame_labels.js";
import { layOut } from "./flame_layout.js";
import { hatching, themed } from "./theme.js";
import { CallNode } from "./tree.js";

const ROW_HEIGHT = 19;
const MIN_CURSOR_WIDTH = 3;
const MIN_LABEL_WIDTH = 28;
const LABEL_PADDING = 4;
const STRIPE_HEIGHT = 3;

/**
 * @typedef {import("./flame_layout.js").Box} Box
 *
 * @typedef {object} Look How a box is painted. Colours are names for themed().
 * @property {string} colour
 * @property {number} opacity
 * @property {boolean} [italic]
 * @property {boolean} [bold]
 * @property {number} [waiting] The share that is hatched.
 * @property {{colour: string, share: number}[]} [stripe] Along its lower edge.
 */

export class FlameGraph {
  /** @type {Box[][]} */ #rows = [];
  /** @type {import("./search.js").Search | null} */ #search = null;
  /** @type {number[]} */ #zoomPath = [];
  #scroller = byId("flame");
  #canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));
  #root;
  #zoom;
  #cursor;
  redraw = oncePerFrame(() => this.#draw());

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {import("./painter.js").Painter} painter
   * @param {(node: CallNode) => void} onPick
   */
  constructor(selection, painter, onPick) {
    this.painter = painter;
    this.#root = this.#zoom = this.#cursor = new CallNode(selection, false);

    new ResizeObserver(this.redraw).observe(this.#scroller);
    this.#scroller.addEventListener("scroll", this.redraw);
    this.#canvas.addEventListener("mousemove", (event) => this.#hover(event, this.#boxAt(event)));
    this.#canvas.addEventListener("mouseleave", (event) => this.#hover(event));
    this.#canvas.addEventListener("click", (event) => {
      const box = this.#boxAt(event);
      if (box) onPick((this.#cursor = box.crowd ? (box.node.parent ?? box.node) : box.node));
      this.#hover(event);
    });
    onKeys(this.#scroller, {
      ArrowUp: () => this.#moveTo(this.#cursor.parent),
      ArrowDown: () => this.#moveTo(this.#heaviestChild()),
      ArrowLeft: () => this.#moveTo(this.#neighbour(-1)),
      ArrowRight: () => this.#moveTo(this.#neighbour(1)),
      Enter: () => onPick(this.#cursor),
      Backspace: () => onPick(this.#zoom.lineage.findLast((node) => node.weight > this.#zoom.weight) ?? this.#root),
    });
  }

  /** The function that the keyboard is at, or NONE. */
  get functionAtCursor() {
    return this.#cursor.function;
  }

  /**
   * @param {CallNode} root
   * @param {number[]} zoomPath The zoom goes as far along it as the tree does.
   * @param {import("./search.js").Search | null} search
   */
  show(root, zoomPath, search) {
    const moved = zoomPath !== this.#zoomPath || root.inverted !== this.#root.inverted;
    const reshaped = root.selection.stacks !== this.#root.selection.stacks;
    const renewed = root !== this.#root;
    this.#root = root;
    this.#zoomPath = zoomPath;
    this.#zoom = root.follow(zoomPath);
    this.#search = search;
    if (moved || reshaped) {
      this.#moveTo(this.#zoom);
      return;
    }
    this.#cursor = root.follow(this.#cursor.path);
    this.#draw();
    if (renewed) this.#announce();
  }

  /** @param {CallNode | null | undefined} node */
  #moveTo(node) {
    if (!node) return;
    this.#cursor = node;
    this.#draw(); // The scroll range must reach the node first.
    const { scrollTop, clientHeight } = this.#scroller;
    const top = node.depth * ROW_HEIGHT;
    const margin = clientHeight / 3;
    const least = top > scrollTop + clientHeight ? top : top + ROW_HEIGHT + margin - clientHeight;
    this.#scroller.scrollTop = Math.min(top - margin, Math.max(scrollTop, least));
    if (this.#scroller.scrollTop !== scrollTop) this.#draw();
    this.#announce();
  }

  #announce() {
    const parts = this.#cursor.parent ? this.painter.describe(this.#cursor) : [];
    const texts = parts.map((part) => (part instanceof Node ? part.textContent : part));
    byId("status").textContent = texts.filter(Boolean).join(" · ");
  }

  /** @param {number} depth */
  #drawnAt(depth) {
    return this.#rows[depth]?.filter((box) => !box.crowd).map((box) => box.node) ?? [];
  }

  #heaviestChild() {
    const children = this.#drawnAt(this.#cursor.depth + 1).filter((node) => node.parent === this.#cursor);
    return children.sort((a, b) => b.weight - a.weight).at(0);
  }

  /** @param {number} direction */
  #neighbour(direction) {
    const row = this.#drawnAt(this.#cursor.depth);
    return row[row.indexOf(this.#cursor) + direction];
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
    // Rows are laid out only a screen ahead, so the scroll range grows on the way down.
    this.#rows = layOut(this.#zoom, this.#canvas.clientWidth, Math.max(end, this.#cursor.depth) + end - first);
    byId("flame-extent").style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    byId("flame-outline").hidden = true;
    // Another range or a smaller window may have left the cursor's frame too narrow to draw.
    const drawn = this.#cursor.lineage.findLast((node) => this.#drawnAt(node.depth).includes(node)) ?? this.#root;
    if (drawn !== this.#cursor) {
      this.#cursor = drawn;
      this.#announce();
    }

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
    /** @type {Look} */
    const look = node.parent ? this.painter.lookOf(node) : { colour: "unknown", opacity: 0.6 };
    const found = this.#search?.matches(node.function);
    const fade = !found && (this.#search || node.depth < this.#zoom.depth) ? 0.45 : 1;

    const { width, height } = fillBox(context, box, y, found ? "match" : look.colour, found ? 1 : look.opacity * fade);
    context.globalAlpha = fade;
    if (look.waiting) {
      context.fillStyle = hatching(context);
      context.fillRect(x + (1 - look.waiting) * width, y, look.waiting * width, height);
    }
    let left = x;
    for (const { colour, share } of (!found && width >= MIN_LABEL_WIDTH && look.stripe) || []) {
      context.fillStyle = themed(colour);
      context.fillRect(left, y + height - STRIPE_HEIGHT, share * width, STRIPE_HEIGHT);
      left += share * width;
    }

    context.globalAlpha = fade < 1 ? 0.7 : 1;
    if (width >= MIN_LABEL_WIDTH) {
      context.font = `${look.italic ? "italic " : ""}${look.bold ? "bold " : ""}11.5px ${themed("font")}`;
      context.fillStyle = themed("frame-ink");
      const name = node.selection.profile.names[node.function] ?? "all";
      context.fillText(shorten(context, name, width - 2 * LABEL_PADDING), x + LABEL_PADDING, y + height / 2 + 0.5);
    }
    if (node === this.#cursor && node.parent) {
      context.strokeStyle = themed("ink");
      context.strokeRect(x + 0.5, y + 0.5, Math.max(width, MIN_CURSOR_WIDTH) - 1, height - 1);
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
