// Where the frames of a flame graph go.

const MIN_BOX_WIDTH = 0.5;

/**
 * @typedef {import("./tree.js").CallNode} CallNode
 *
 * @typedef {object} Box
 * @property {CallNode} node
 * @property {number} x
 * @property {number} width
 * @property {boolean} [crowd] It stands for a run of siblings, each too narrow to see, of which the node is the first.
 */

/**
 * @param {CallNode} zoom
 * @param {number} fullWidth
 * @param {number} maxRows
 * @returns {Box[][]} The boxes that are wide enough to see, by depth and then from the left.
 */
export function layOut(zoom, fullWidth, maxRows) {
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
