import assert from "node:assert/strict";
import { test } from "node:test";

import { fragmentOf, parsePlace } from "../../ngtf_viewer/exporters/page/web/place.js";

test("any name survives the fragment", () => {
  for (const node of ["a/b", "a&pass=x", "100%", "a+b c", "卷积", "#"]) {
    assert.deepEqual(parsePlace(fragmentOf({ pass: "marked", node })), { pass: "marked", node });
  }
});

test("a name typed without escapes is taken as it is", () => {
  assert.deepEqual(parsePlace("#node=a+b&c/100%"), { node: "a+b&c/100%" });
});
