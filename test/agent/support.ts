import { HttpClient } from "@effect/platform"
import { Effect, Layer, Schema } from "effect"
import { Llm } from "effect-resilience"
import { Fault, ScriptedClient } from "effect-resilience/testing"
import { openai } from "../support/chain.js"

export const calling = (name, input, more = {}) => Fault.reply({ toolCalls: [{ name, input }], ...more })

/** How many turns the model has taken in a request's conversation, in any dialect. */
export const turnsIn = ({ body }) => body.messages.filter(({ role }) => role === "assistant").length

/** What the tools have answered in a Chat Completions request. */
export const resultsIn = ({ body }) => body.messages.filter(({ role }) => role === "tool").map(({ content }) => content)

/** How many calls have been answered, in any dialect. A repair adds turns to a conversation, but no results. */
const paidIn = ({ body }) => JSON.stringify(body.messages).match(/"tool_(?:call|use)_id"/g)?.length ?? 0

/** A model that pays `count` invoices, one in each turn. It goes by the conversation, so a restart does not confuse it. */
export const paying = (count, usage) => (request) =>
  paidIn(request) < count
    ? { toolCalls: [{ name: "pay", input: { invoice: paidIn(request) } }], usage }
    : { text: "All paid.", usage }

export const Invoice = Schema.Struct({ invoice: Schema.Number })

/** A chain on a client that outlives the processes of a test. */
export const world = (script, options, providers = [openai()]) =>
  Effect.map(ScriptedClient.make(script, options), (service) => ({
    requests: service.requests,
    provide: Effect.provide(
      Layer.provide(Llm.fallback(providers), Layer.succeed(HttpClient.HttpClient, service.client))
    )
  }))
