import assert from "node:assert/strict";
import { test } from "node:test";

import { layout } from "../../ngtf_viewer/exporters/page/web/layout.js";
import { untangle } from "../../ngtf_viewer/exporters/page/web/ranking.js";

const SCREEN = { width: 1100, height: 740 };
const boxes = (count) => Array.from({ length: count }, () => ({ width: 150, height: 50 }));
const edges = (pairs) => pairs.map(([source, target]) => ({ source, target }));
const chain = (count) => edges(Array.from({ length: count - 1 }, (_, at) => [at, at + 1]));
const overlap = (a, b) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
const scale = (placed) => Math.min(SCREEN.width / placed.width, SCREEN.height / placed.height);

function randomGraph(seed) {
  const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const sizes = Array.from({ length: 2 + below(60) }, () => ({
    width: 60 + below(200),
    height: 25 + below(60),
  }));
  const reach = 1 + below(8);
  const pairs = sizes.flatMap((_, box) =>
    Array.from({ length: below(3) }, () => [
      below(12) ? Math.max(0, box - 1 - below(reach)) : below(sizes.length),
      box,
    ]),
  );
  return { sizes, links: edges(pairs.filter(([source, target]) => source !== target)) };
}

test("boxes never overlap, and links join their ends without crossing a box", () => {
  for (let seed = 1; seed <= 150; seed++) {
    const { sizes, links } = randomGraph(seed * 7919);
    const placed = layout(sizes, links, SCREEN);
    placed.boxes.forEach((box, at) => {
      assert.ok(
        box.x >= 0 && box.y >= 0 && box.x + box.width <= placed.width && box.y + box.height <= placed.height,
      );
      assert.ok(!placed.boxes.slice(0, at).some((other) => overlap(box, other)), `seed ${seed}`);
    });
    placed.routes.forEach((route, at) => {
      const touches = (point, box) => overlap({ x: point.x - 1, y: point.y - 1, width: 2, height: 2 }, box);
      assert.ok(
        touches(route[0], placed.boxes[links[at].source]) &&
          touches(route.at(-1), placed.boxes[links[at].target]),
      );
      route.slice(1).forEach((to, step) => {
        const from = route[step];
        const swept = {
          x: Math.min(from.x, to.x) + 0.01,
          y: Math.min(from.y, to.y) + 0.01,
          width: Math.abs(from.x - to.x) - 0.02,
          height: Math.abs(from.y - to.y) - 0.02,
        };
        assert.ok(!placed.boxes.some((box) => overlap(swept, box)), `seed ${seed}`);
      });
    });
  }
});

test("a short chain runs straight down", () => {
  const placed = layout(boxes(5), chain(5), SCREEN).boxes;
  assert.ok(placed.slice(1).every((box, at) => Math.abs(box.x - placed[at].x) < 0.5 && box.y > placed[at].y));
});

test("a long chain wraps, and a wide row stacks, to stay readable", () => {
  assert.ok(scale(layout(boxes(40), chain(40), SCREEN)) > 0.85);
  assert.ok(scale(layout(boxes(40), [], SCREEN)) > 0.85);
});

test("links that need not cross do not", () => {
  const [a, b, c, d] = layout(
    boxes(4),
    edges([
      [0, 3],
      [1, 2],
    ]),
    SCREEN,
  ).boxes;
  assert.equal(a.x < b.x, d.x < c.x);
});

test("an empty level has a size", () => {
  assert.ok(scale(layout([], [], SCREEN)) > 0);
});

test("a hub keeps only its shortest link", () => {
  const spokes = edges(Array.from({ length: 11 }, (_, at) => [at, 12]));
  assert.deepEqual(untangle(boxes(13), [...spokes, ...chain(13)]), chain(13));
});
