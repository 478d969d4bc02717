/** Callers use the toolkit inside `acquireRelease` and finalizers, where no fiber that they start can be interrupted. */
import { HttpClient } from "@effect/platform"
import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Schema, Stream } from "effect"
import { DeadLetters, Deadline, Http, Isolation, Llm, Policy, Run, SingleFlight, Store } from "effect-resilience"
import { Experiment, Fault, ScriptedClient } from "effect-resilience/testing"
import { attempt } from "../src/store/internal/server.js"
import { ask, groq } from "./support/chain.js"
import { failure, now, virtually } from "./support/time.js"

const work = Effect.delay(Effect.succeed("done"), "5 seconds")
const slowly = ScriptedClient.layer([Fault.delay("5 seconds", Fault.reply("done"))])
const guarded = (options) => Effect.flatMap(Policy.make(options), (policy) => Policy.protect(work, policy))
const stored = Effect.provide(Store.layerMemory)
const chained = Effect.provide(Layer.provide(Llm.fallback([groq()]), slowly))
const experiment = (fault) =>
  Experiment.layer({
    name: "test",
    enabled: Effect.succeed(true),
    target: "x.test",
    share: 1,
    duration: "1 hour",
    faults: [fault],
    hypothesis: Effect.succeed(true)
  })

const uses = {
  "a timeout": guarded({ timeout: "1 minute" }),
  "a hedge": guarded({ hedge: { delay: "1 minute" } }),
  "a deadline": Deadline.within(work, "1 minute"),
  "a single flight": Effect.flatMap(SingleFlight.make(), (group) => SingleFlight.protect(work, group, "key")),
  "a model call": chained(Effect.map(ask, ({ text }) => text)),
  "a stream": chained(Effect.map(Stream.runLast(Llm.streamText({ prompt: "Hi" })), ({ value }) => value.text)),
  "a request": Effect.provide(
    Effect.flatMap(HttpClient.get("https://x.test"), ({ text }) => text),
    Layer.provide(Http.layer(), slowly)
  ),
  "a streamed response that is left": Effect.provide(
    Effect.flatMap(HttpClient.get("https://x.test"), ({ stream }) => Effect.zipRight(Stream.runHead(stream), work)),
    Layer.provide(Http.layer({ stream: () => true }), ScriptedClient.layer([Fault.stall()]))
  ),
  "an experiment": HttpClient.get("https://x.test").pipe(
    Effect.flatMap(({ text }) => text),
    Effect.delay(1),
    Effect.provide(Layer.provide(experiment(Fault.delay("5 seconds")), ScriptedClient.layer([Fault.reply("done")])))
  ),
  "a run": stored(Run.execute("run", Run.step("work", Schema.String, work))),
  "a dead letter": stored(Effect.gen(function*() {
    const results = []
    yield* DeadLetters.send({ task: "task", error: failure("Overloaded") })
    yield* DeadLetters.sweep()
    yield* DeadLetters.drain([{ name: "task", redrive: () => Effect.map(work, (result) => results.push(result)) }])
    return results[0]
  })),
  "a group of agents": Effect.flatMap(Isolation.run({ work }), (exits) => exits.work),
  "a write to a server": attempt("test", /full/)(work)
}

for (const [name, use] of Object.entries(uses)) {
  for (const interrupted of [false, true]) {
    it.effect(
      `${name} runs to its end, and no longer${interrupted ? ", when its caller is interrupted" : ""}`,
      virtually(function*() {
        const results = []
        const fiber = yield* Effect.fork(Effect.uninterruptible(Effect.map(use, (result) => results.push(result))))
        yield* interrupted ? Effect.delay(Fiber.interrupt(fiber), "1 second") : Fiber.join(fiber)
        expect([results, Math.floor((yield* now) / 1000)]).toEqual([["done"], 5])
      })
    )
  }
}

it.effect(
  "a run keeps its lease while it outlasts an interruption",
  virtually(function*() {
    const long = Effect.uninterruptible(Effect.sleep("5 minutes"))
    const second = Effect.gen(function*() {
      const first = yield* Effect.fork(Run.execute("run", Run.step("work", Schema.Void, long)))
      yield* Effect.delay(Fiber.interruptFork(first), "1 second")
      return yield* Effect.delay(Effect.flip(Run.execute("run", Effect.void)), "2 minutes")
    })
    expect((yield* stored(second)).reason).toBe("Busy")
  })
)
