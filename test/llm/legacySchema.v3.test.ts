/** `@effect/schema` needs Effect 3. */
import { Schema as Legacy } from "@effect/schema"
import { describe, expect, it } from "@effect/vitest"
import { Llm } from "effect-resilience"
import { Fault } from "effect-resilience/testing"
import { openai, scenario } from "../support/chain.js"
import { virtually } from "../support/time.js"

const review = (request) => Llm.generateObject({ prompt: "Rate it", ...request })
const json = (value) => Fault.reply({ json: value })
const lastTurn = ({ body }) => body.messages.at(-1).content

describe("objects", () => {
  it.effect(
    "of a recursive or transforming @effect/schema decode, with its own messages",
    virtually(function*() {
      const Tree = Legacy.Struct({
        size: Legacy.NumberFromString,
        name: Legacy.String.pipe(Legacy.minLength(2, { message: () => "too short" })),
        children: Legacy.Array(Legacy.suspend(() => Tree))
      }).annotations({ identifier: "Tree" })
      const leaf = { size: "2", name: "ab", children: [] }
      const { requests, value } = yield* scenario(
        [openai()],
        [json({ ...leaf, name: "a" }), json({ ...leaf, children: [leaf] })],
        review({ schema: Tree })
      )
      expect(value.value.children[0].size).toBe(2)
      expect(requests[0].body.response_format.json_schema.schema).toMatchObject({
        type: "object",
        $defs: { Tree: { type: "object" } }
      })
      expect(lastTurn(requests[1])).toContain("name: too short")
    })
  )
})
