/** Orders each row to keep links from crossing, and spaces it to keep them straight. */

/**
 * A box, or the place where a link passes through a row. `x` is its middle.
 * @typedef {{row: number, width: number, x: number, above: Slot[], below: Slot[]}} Slot
 */

const BOX_GAP = 14;
const LINK_GAP = 12;
const SWEEPS = 6;

/** @param {number[]} numbers */
function mean(numbers) {
  return numbers.reduce((sum, each) => sum + each, 0) / numbers.length;
}

/** @param {Slot[][]} rows */
function crossings(rows) {
  let count = 0;
  for (const row of rows) {
    const ends = row.flatMap((slot) => slot.below.map((lower) => lower.x).sort((a, b) => a - b));
    ends.forEach((end, at) => {
      for (let earlier = 0; earlier < at; earlier++) count += Number(ends[earlier] > end);
    });
  }
  return count;
}

/**
 * Sorts each row by the mean place of its neighbours, down and up in turn, and keeps the best order.
 * @param {Slot[][]} rows
 */
export function order(rows) {
  const number = (/** @type {Slot[]} */ row) => row.forEach((slot, at) => (slot.x = at - row.length / 2));
  rows.forEach(number);
  let best = { rows: rows.map((row) => [...row]), count: crossings(rows) };
  for (let sweep = 0; sweep < 2 * SWEEPS && best.count; sweep++) {
    for (const row of sweep % 2 ? rows.toReversed() : rows) {
      for (const slot of row) {
        const near = sweep % 2 ? slot.below : slot.above;
        if (near.length) slot.x = mean(near.map((each) => each.x));
      }
      number(row.sort((a, b) => a.x - b.x));
    }
    const count = crossings(rows);
    if (count < best.count) best = { rows: rows.map((row) => [...row]), count };
  }
  return best.rows;
}

/**
 * Moves each slot of a row towards the mean of its neighbours, keeping their order. Those that collide move
 * as one.
 * @param {Slot[]} row
 * @param {(slot: Slot) => Slot[]} neighbours
 */
function settle(row, neighbours) {
  /** @type {{sum: number, weight: number, members: [Slot, number][]}[]} */
  const runs = [];
  let offset = 0;
  row.forEach((slot, at) => {
    const left = row[at - 1];
    if (left) offset += (left.width + slot.width) / 2 + (left.width && slot.width ? BOX_GAP : LINK_GAP);
    const near = neighbours(slot);
    // A slot that only hangs on the others gives way to them.
    const weight = near.length ? (slot.above.length && slot.below.length ? 1 : 1e-3) : 1e-6;
    const wish = near.length ? mean(near.map((each) => each.x)) : 0;
    /** @type {(typeof runs)[0]} */
    let run = { sum: (wish - offset) * weight, weight, members: [[slot, offset]] };
    for (let last; (last = runs.at(-1)) && last.sum / last.weight > run.sum / run.weight; runs.pop()) {
      run = {
        sum: last.sum + run.sum,
        weight: last.weight + run.weight,
        members: [...last.members, ...run.members],
      };
    }
    runs.push(run);
  });
  for (const run of runs) for (const [slot, along] of run.members) slot.x = run.sum / run.weight + along;
}

/**
 * Returns the neighbours that have links both above and below, or all of them if none has.
 * @param {Slot[]} near
 */
function mainOf(near) {
  const through = near.filter((each) => each.above.length && each.below.length);
  return through.length ? through : near;
}

/**
 * Centres each row. That takes the least width, but bends more links.
 * @param {Slot[][]} rows
 */
export function pack(rows) {
  for (const row of rows) settle(row, () => []);
}

/** @param {Slot[][]} rows */
export function space(rows) {
  pack(rows);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const row of rows.toReversed())
      settle(row, (slot) => mainOf(slot.below.length ? slot.below : slot.above));
    for (const row of rows) settle(row, (slot) => mainOf(slot.above.length ? slot.above : slot.below));
  }
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const row of rows) settle(row, (slot) => mainOf([...slot.above, ...slot.below]));
  }
}
