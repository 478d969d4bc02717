/** A three-attempt scenario in the simulator and under TestClock. */
import { Effect, Fiber, Redacted, TestClock, TestContext } from "effect"
import { Groq, Llm } from "effect-resilience"
import { Fault, Simulation } from "effect-resilience/testing"
import { interleave, table, target, timed } from "./support/measure.js"

const scenario = Llm.generateText({ prompt: "Hi" }).pipe(
  Effect.filterOrDie(({ attempts }) => attempts.length === 3, () => "It must take three attempts"),
  Effect.provide(Llm.fallback([Groq.layer({ model: "m", apiKey: Redacted.make("key") })], { timeout: "30 seconds" }))
)

const plan: Simulation.Plan = {
  seed: 1,
  faults: [Fault.status(503), Fault.silence].map((fault, request) => ({
    _tag: "Http",
    host: "api.groq.com",
    request,
    fault
  }))
}

const simulated = Effect.filterOrDie(
  Simulation.replay(scenario, plan),
  ({ violation }) => violation._tag === "None",
  () => "It must pass"
)
const underTestClock = Effect.flatMap(
  Effect.fork(Simulation.inject(scenario, plan)),
  (fiber) => Effect.zipRight(TestClock.adjust("1 minute"), Fiber.join(fiber))
)
  .pipe(Effect.provide(TestContext.TestContext))

const perSecond = (effect: Effect.Effect<unknown, unknown>, runs: number) => async () =>
  runs * 1000 / await timed(() => Effect.runPromise(Effect.replicateEffect(effect, runs, { discard: true })))

const rates = await interleave(9, {
  "The simulator": perSecond(simulated, 1000),
  "TestClock": perSecond(underTestClock, 20)
})
table("A three-attempt scenario", ["Clock", "Runs a second"], Object.entries(rates))
target("the simulator's rate over TestClock's", rates["The simulator"] / rates.TestClock, ">=", 20)
