import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { inSpan } from "../../src/runtime/observability.js"
import { traced } from "../support/telemetry.js"
import { virtually } from "../support/time.js"

describe("inSpan records what Effect.withSpan does", () => {
  const endings = {
    "a success": Effect.succeed(1),
    "a failure": Effect.fail("no"),
    "a defect": Effect.die("bug"),
    "an interruption": Effect.sleep("1 hour")
  }
  for (const [name, ending] of Object.entries(endings)) {
    it.effect(
      `after ${name}`,
      virtually(function*() {
        const spansOf = (wrap) =>
          wrap(Effect.zipRight(Effect.withSpan(Effect.sleep(10), "inner"), ending)).pipe(
            Effect.ensuring(Effect.withSpan(Effect.void, "after")),
            Effect.timeout(50),
            Effect.exit,
            Effect.annotateSpans("team", "a"),
            Effect.withSpan("outer"),
            traced,
            Effect.map((spans) =>
              spans.map((
                { attributes, name, parent, status: { endTime, exit, startTime } }
              ) => [name, parent.value?.name, attributes.get("team"), exit._tag, endTime - startTime])
            )
          )
        const ours = yield* spansOf((effect) => inSpan("call", effect))
        expect(ours.map(([name, parent]) => `${parent} > ${name}`)).toContain("call > inner")
        expect(ours).toEqual(yield* spansOf((effect) => Effect.withSpan(effect, "call")))
      })
    )
  }
})
