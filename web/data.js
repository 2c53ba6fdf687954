// What src/export/html.c writes into the page. Tables refer to each other by index, and -1 means none.

/**
 * @typedef {number[]} Column Each number is the difference from the one before, which keeps the file small.
 *
 * @typedef {object} Data
 * @property {string[]} strings
 * @property {Summary[]} summaries One for each event, the default first.
 * @property {{pid: number, name: string, container: string}[]} processes
 * @property {{tid: number, name: string, process: number}[]} threads
 * @property {{kind: string, name: string}[]} tiers
 * @property {{title: string, stand_in: string, is_known: boolean}[]} activities A stand-in names a stack that has no
 *   frame left.
 * @property {Record<"name" | "signature" | "label" | "file" | "module" | "short_path" | "line" | "role", Column>}
 *   functions
 * @property {Record<"function" | "line", Column>} frames
 * @property {Record<"first_frame" | "frame_count" | "tier" | "code" | "offset", Column>} locations
 * @property {Record<"caller" | "location", Column>} stacks
 * @property {Record<"time_us" | "weight" | "event" | "stack" | "thread" | "state" | "activity", Column>} samples
 * @property {boolean} frames_chosen Whether the command that made the page has chosen its frames.
 * @property {Record<"time_us" | "duration_us" | "count" | "kind" | "text" | "process" | "function" | "line", Column>}
 *   markers By time. The function and line are those to look at.
 * @property {Finding[]} findings
 * @property {string[]} finding_notes
 * @property {{function: number, percent: Record<string, number>}[]} overview By the names of events.
 * @property {Code[]} codes
 * @property {Listing[]} listings Of the hottest codes.
 * @property {[file: number, line: number, text: string][]} sources
 * @property {boolean} no_code Whether listings and sources were left out on purpose.
 * @property {ComparisonSettings} [comparison] With one, there is one event, and a summary for each side.
 *
 * @typedef {object} Summary
 * @property {string} title
 * @property {string} filters The options that removed samples or frames before the page was made, or "".
 * @property {number} samples
 * @property {number} from_us With to_us, the stretch of the recording that the page holds.
 * @property {number} to_us
 * @property {string} event
 * @property {string} kind Of the event, such as "cpu".
 * @property {string} unit Of the weights: "samples", "events", "calls", "bytes" or "nanoseconds".
 * @property {number} total Of those.
 * @property {number} quantum_ns The time that a weight of 1 stands for; 0 if the event is not time.
 * @property {{command: string, host: string, kernel: string, version: string, wall_ms: number}[]} runs
 * @property {{name: string, count: number, percent: number}[]} flaws
 * @property {string[]} warnings
 * @property {string[]} notes
 *
 * @typedef {object} Finding
 * @property {string} kind
 * @property {number} share From 0 to 1.
 * @property {string} summary
 * @property {string[]} evidence
 * @property {string} advice
 * @property {{function: number, line: number, text: string}[]} places
 *
 * @typedef {object} Code One compilation.
 * @property {number} id Equal code in several merged runs has the same.
 * @property {number} function
 * @property {number} tier
 * @property {number} process
 * @property {number} size
 * @property {number} time_us
 * @property {boolean} dated Whether the time is that of the compilation, and not of its first sample.
 *
 * @typedef {object} Listing
 * @property {number} code Its id.
 * @property {number} [problem] The string that says why there are no instructions.
 * @property {boolean} coarse Whether lines are known only at calls and safepoints.
 * @property {Site[]} sites
 * @property {Instruction[]} instructions Those near samples; the gaps between them are cold.
 *
 * @typedef {[name: number, file: number, line: number, caller: number, signature: number, firstLine: number,
 *   label: number]} Site
 * @typedef {[offset: number, size: number, site: number, label: number, text: string, comment?: string]} Instruction
 *
 * @typedef {object} ComparisonSettings
 * @property {boolean} absolute Whether amounts are compared, and not shares.
 * @property {number} critical_z
 * @property {number[]} side_of_sample 0 for before, and 1 for after.
 * @property {number[]} scales For each side, what turns a weight into a width.
 */

/**
 * What a function is. A library's is in the language, but not the application's. A gap, such as [broken], stands for
 * missing frames. An object, such as [class byte[]], is what its caller allocated or waited for.
 */
export const ROLE = { native: 0, library: 1, application: 2, gap: 3, object: 4, inlined: 5 };

/** What a sample's thread did. An idle one waits too: see src/profile/idle.h. */
export const STATE = { running: 0, waiting: 1, idle: 2 };

/** @returns {Data} */
export function readData() {
  return JSON.parse(document.getElementById("profile")?.textContent ?? "");
}

/**
 * @template {string} Name
 * @param {Record<Name, Column>} table
 * @returns {Record<Name, number[]>} The same table, with the differences summed in place.
 */
export function decodeTable(table) {
  for (const column of /** @type {Column[]} */ (Object.values(table))) {
    for (let i = 1; i < column.length; i++) column[i] += column[i - 1];
  }
  return table;
}
