// The profile as a tree of steps. A step is one frame under one chain of callers, inlined frames included.
import { decodeTable } from "./data.js";
import { baseName } from "./format.js";

export const NONE = -1;

export class Profile {
  /** @param {import("./data.js").Data} data */
  constructor(data) {
    this.data = data;
    this.functions = decodeTable(data.functions);
    this.frames = decodeTable(data.frames);
    this.locations = decodeTable(data.locations);
    this.samples = decodeTable(data.samples);
    this.names = this.functions.label.map((label) => data.strings[label]);

    this.frameLocation = new Int32Array(this.frames.function.length);
    this.locations.first_frame.forEach((first, location) => {
      this.frameLocation.fill(location, first, first + this.locations.frame_count[location]);
    });

    const { parent, frame, stepOfStack } = expandStacks(decodeTable(data.stacks), this.locations);
    /** A step's parent comes before it. Step 0 is the root, and has no frame. */
    this.parent = parent;
    this.frame = frame;
    this.stepOfStack = stepOfStack;
    this.function = frame.map((index) => (index === NONE ? NONE : this.frames.function[index]));

    // The root is nobody's child or sibling, so 0 ends these lists.
    this.firstChild = new Int32Array(parent.length);
    this.nextSibling = new Int32Array(parent.length);
    for (let step = parent.length - 1; step > 0; step--) {
      this.nextSibling[step] = this.firstChild[parent[step]];
      this.firstChild[parent[step]] = step;
    }
    this.outermostOfFunction = this.outermost(this.frames.function);
  }

  /**
   * Marks the steps whose key none of their callers has. Adding up only those counts recursion once.
   * @param {ArrayLike<number>} keyOfFrame Each below the number of frames or of functions.
   */
  outermost(keyOfFrame) {
    const marks = new Uint8Array(this.parent.length);
    const open = new Int32Array(Math.max(keyOfFrame.length, this.names.length));
    for (let step = this.firstChild[0]; step; ) {
      marks[step] = open[keyOfFrame[this.frame[step]]]++ === 0 ? 1 : 0;
      let next = this.firstChild[step];
      for (; !next && step; step = this.parent[step]) {
        open[keyOfFrame[this.frame[step]]]--;
        next = this.nextSibling[step];
      }
      step = next;
    }
    return marks;
  }

  /** @param {number} step */
  locationOf(step) {
    return this.frameLocation[this.frame[step]];
  }

  /** @param {number} step */
  tierOf(step) {
    return this.locations.tier[this.locationOf(step)];
  }

  /** @param {number} step */
  codeIdOf(step) {
    const code = this.locations.code[this.locationOf(step)];
    return code === NONE ? NONE : this.data.codes[code].id;
  }

  /** @param {number} step */
  isInlined(step) {
    return this.frame[step] !== this.locations.first_frame[this.locationOf(step)];
  }

  /** @param {number} sample */
  leafOf(sample) {
    return this.stepOfStack[this.samples.stack[sample]];
  }

  /**
   * The step that a sample at this one counts for: itself, or for a class or a lock, the function that asked.
   * @param {number} step
   */
  ownerOf(step) {
    return (this.functions.is_object[this.function[step]] && this.parent[step]) || step;
  }

  /** @param {number} sample */
  tierOfSample(sample) {
    return this.tierOf(this.ownerOf(this.leafOf(sample)));
  }

  /**
   * "App.run App.java:12". An anonymous function may have that place in its name already.
   * @param {number} fn
   * @param {number} line
   */
  nameAt(fn, line) {
    const file = baseName(this.data.strings[this.functions.file[fn]]);
    const place = line ? `${file}${file ? ":" : "line "}${line}` : file;
    return this.names[fn].endsWith(place) ? this.names[fn] : `${this.names[fn]} ${place}`;
  }

  /**
   * Where a function is defined: "file:line", else its module, else "".
   * @param {number} fn
   */
  placeOf(fn) {
    const file = this.data.strings[this.functions.file[fn]];
    const line = this.functions.line[fn];
    if (!file) return this.data.strings[this.functions.module[fn]];
    return line ? `${file}:${line}` : file;
  }
}

/**
 * @param {Record<"caller" | "location", number[]>} stacks
 * @param {Record<"first_frame" | "frame_count", number[]>} locations
 */
function expandStacks(stacks, locations) {
  const count = stacks.location.reduce((sum, location) => sum + locations.frame_count[location], 1);
  const parent = new Int32Array(count).fill(NONE);
  const frame = new Int32Array(count).fill(NONE);
  const stepOfStack = new Int32Array(stacks.caller.length);
  let next = 1;
  stacks.location.forEach((location, stack) => {
    const caller = stacks.caller[stack];
    let step = caller === NONE ? 0 : stepOfStack[caller];
    for (let i = 0; i < locations.frame_count[location]; i++) {
      parent[next] = step;
      frame[next] = locations.first_frame[location] + i;
      step = next++;
    }
    stepOfStack[stack] = step;
  });
  return { parent, frame, stepOfStack };
}
