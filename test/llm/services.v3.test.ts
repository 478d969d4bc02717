import { expect, it } from "@effect/vitest"
import { Context, Effect, Schema } from "effect"
import { Fault } from "effect-resilience/testing"
import { openai, read, scenario } from "../support/chain.js"
import { virtually } from "../support/time.js"

it.effect(
  "a schema decodes with the services of the caller",
  virtually(function*() {
    const Suffix = Context.GenericTag("Suffix")
    const q = Schema.transformOrFail(Schema.String, Schema.String, {
      decode: (word) => Effect.map(Suffix, (suffix) => word + suffix),
      encode: Effect.succeed
    })
    const calling = Fault.reply({ toolCalls: [{ name: "look", input: { q: "a" } }] })
    const program = Effect.provideService(read({ tools: { look: { parameters: Schema.Struct({ q }) } } }), Suffix, "!")
    expect((yield* scenario([openai()], [calling], program)).value.finish.toolCalls[0].input).toEqual({ q: "a!" })
  })
)
