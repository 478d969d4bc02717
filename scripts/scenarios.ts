/** The toolkit under its own simulator. Each scenario fails only when one of the design's rules is broken. */
import { HttpClient } from "@effect/platform"
import { Duration, Effect, Either, Layer, Random, Redacted, Schema, Stream } from "effect"
import {
  Anthropic,
  Bulkhead,
  DeadLetters,
  Deadline,
  ErrorBudget,
  type Failure,
  Fleet,
  Groq,
  Http,
  Llm,
  Policy,
  Router,
  Run
} from "effect-resilience"
import { Check, type ScriptedClient, Simulation } from "effect-resilience/testing"
import { generatedRun } from "./generated-runs.js"

export interface Scenario {
  readonly scenario: Effect.Effect<unknown, unknown, Simulation.Supplied>
  readonly checks: ReadonlyArray<Check.Check>
  readonly reply: ScriptedClient.Replies
  readonly faults?: ReadonlyArray<Simulation.Kind>
  /** How many ordinary runs one of its own costs. It gets that many times fewer. Default: 1. */
  readonly cost?: number
}

const answer = "one two three four"
const reply: ScriptedClient.Replies = ({ body }) => body?.response_format ?? body?.output_config ? undefined : answer

const must = (holds: boolean, rule: string): Effect.Effect<void> => holds ? Effect.void : Effect.dieMessage(rule)

const chain = (options?: Llm.Options) =>
  Llm.fallback([
    Anthropic.layer({ model: "a", apiKey: Redacted.make("key-of-anthropic") }),
    Groq.layer({ model: "g", apiKey: Redacted.make("key-of-groq") })
  ], options)

const polite = [Check.keysStayHome(), Check.requestsPerCall(8), Check.statedWaitsKept(), Check.noPermanentRetry()]

/** A malformed sample is a whole reply, and as plain text nothing is wrong with it. */
const isWhole = (text: string): boolean => text === answer || text.endsWith("unfinished")

const accounted = (outcome: Either.Either<Llm.Result, Failure.Failure>): Effect.Effect<void> => {
  const { attempts = [] } = Either.merge(outcome)
  return Effect.all([
    must(attempts.every(({ number }) => number <= 4), "no provider gets more than maxAttempts"),
    must(!JSON.stringify(Either.getLeft(outcome)).includes("key-of"), "no key reaches an error"),
    must(
      Either.isLeft(outcome) || outcome.right.degraded === (outcome.right.provider !== "anthropic"),
      "a fallback says so"
    )
  ], { discard: true })
}

const text = (prompt: string) =>
  Effect.gen(function*() {
    const [took, outcome] = yield* Effect.timed(Effect.either(Llm.generateText({ prompt })))
    yield* must(Duration.toMinutes(took) <= 30, "a call ends by its deadline")
    yield* must(Either.isLeft(outcome) || isWhole(outcome.right.text), "a cut answer is never a success")
    yield* accounted(outcome)
  })

const streamed = (prompt: string, restart: boolean) =>
  Effect.gen(function*() {
    let shown = ""
    let finish: Llm.Result | undefined
    const ending = yield* Effect.either(
      Stream.runForEach(Llm.streamText({ prompt, restart }), (part) =>
        Effect.suspend(() => {
          if (finish !== undefined) return Effect.dieMessage("nothing follows Finish")
          if (part._tag === "Restart" && !restart) {
            return Effect.dieMessage("a restart is opt-in")
          }
          if (part._tag === "Finish") finish = part
          shown = part._tag === "Restart" ? "" : part._tag === "Text" ? shown + part.text : shown
          return Effect.sleep(10)
        }))
    )
    yield* Either.isLeft(ending)
      ? must(
        (ending.left.partial ?? "") === shown && finish === undefined,
        "a failure carries exactly what was delivered"
      )
      : must(
        finish?.text === shown && isWhole(shown),
        "nothing is delivered twice, and a cut answer is never a success"
      )
    yield* accounted(Either.map(ending, () => finish!))
  })

const crowded = Effect.gen(function*() {
  const bulkhead = yield* Bulkhead.make({ maxConcurrent: 3, maxQueue: 2 })
  const call = (index: number) =>
    Effect.flatMap(
      Random.nextIntBetween(1, 120_000),
      (patience) => Effect.timeoutOption(index % 3 === 0 ? streamed(`q${index}`, false) : text(`q${index}`), patience)
    ).pipe(Effect.delay(index * 400))
  yield* Effect.forEach(Array(8).keys(), call, { concurrency: "unbounded" }).pipe(
    Effect.provide(
      chain({
        bulkhead,
        hedge: { delay: "2 seconds" },
        breaker: { consecutiveFailures: 2 },
        rateLimit: { requests: 4, per: "1 second" },
        timeout: "20 seconds"
      })
    )
  )
  const { queued, running } = yield* Bulkhead.load(bulkhead)
  yield* must(queued + running === 0, "every permit comes back")
})

const allClosed = Check.make("connections close", ({ requests }) => {
  const open = requests.find(({ endedAt, restarts }) => endedAt === undefined && restarts === requests.at(-1)?.restarts)
  return open && `a request to ${open.host} was left open.`
})

const order = Run.define({ name: "order", input: Schema.Number }, (id) =>
  Effect.gen(function*() {
    const client = HttpClient.filterStatusOk(
      yield* Http.protect(yield* HttpClient.HttpClient, { timeout: "20 seconds" })
    )
    const policy = yield* Policy.make()
    const drafts = yield* Effect.forEach(
      ["a", "b"],
      (part) =>
        Run.step(
          `draft ${part}`,
          Schema.String,
          Effect.map(Llm.generateText({ prompt: `${id}${part}` }), (result) => result.text)
        ),
      { concurrency: 2 }
    )
    yield* must(drafts.every(isWhole), "a checkpoint gives back what was saved")
    yield* Run.step(
      "charge",
      Schema.Void,
      ({ idempotencyKey }) =>
        Effect.asVoid(
          client.post(`https://bank.test/charges/${id}`, { headers: { "idempotency-key": idempotencyKey } })
        ),
      { policy }
    )
    yield* Run.step("mail", Schema.Void, Simulation.sideEffect(`mail ${id}`), { repeatable: false })
  }))

const recovering = Effect.gen(function*() {
  yield* Effect.forEach([1, 2], (id) => Effect.ignore(order.execute(`order ${id}`, id)), { concurrency: 2 })
  yield* Effect.ignore(
    Effect.zipRight(Effect.delay(DeadLetters.sweep(), "15 minutes"), DeadLetters.drain([order], { concurrency: 2 }))
  )
}).pipe(Effect.provide(Layer.mergeAll(
  chain({ timeout: "20 seconds" }),
  Router.layer(),
  Fleet.layer({ pollEvery: "10 minutes" }),
  ErrorBudget.layer({ objectives: { anthropic: { target: 0.99 } }, flushEvery: "10 minutes" })
)))

/** A run turns a broken rule into a dead letter, where the scenario would not see it. */
const noDefects: Check.Check = {
  name: "no defect hides in a letter",
  verify: () =>
    Effect.map(
      Effect.orDie(DeadLetters.list()),
      (letters) =>
        letters.find(({ failure }) => ["Defect", "DuplicateStep", "BadResult"].includes(failure.reason))?.failure
          .message
    )
}

const objects = Effect.flatMap(
  Effect.either(
    Llm.generateObject({ prompt: "q", schema: Schema.Struct({ n: Schema.Int.pipe(Schema.between(3, 5)) }) })
  ),
  (outcome) =>
    Effect.zipRight(
      must(Either.isLeft(outcome) || outcome.right.value.n === 3, "an object is the one that was sent"),
      accounted(outcome)
    )
)

const lookups = Effect.gen(function*() {
  const bulkhead = yield* Bulkhead.make({ maxConcurrent: 2 })
  const client = HttpClient.filterStatusOk(
    yield* Http.protect(yield* HttpClient.HttpClient, {
      bulkhead,
      breaker: { consecutiveFailures: 2 },
      budget: { reserve: 2 },
      hedge: { delay: "1 second" },
      timeout: "20 seconds",
      stream: ({ request }) => request.url.includes("feed")
    })
  )
  const read = (path: string) => Effect.flatMap(client.get(`https://prices.test/${path}`), (response) => response.text)
  const price = yield* Policy.keyed(yield* Policy.make(), read, { lastGood: { maxStaleness: "1 minute" } })
  const look = (index: number): Effect.Effect<void, unknown> =>
    index % 3 === 2
      ? Effect.asVoid(read(`feed/${index}`))
      : Effect.flatMap(
        price("gold"),
        ({ age, stale }) =>
          must(stale ? Duration.toMinutes(age) <= 1 : Duration.isZero(age), "a stale value says so, and is not too old")
      )
  yield* Effect.forEach(Array(6).keys(), (index) =>
    Effect.gen(function*() {
      yield* Effect.sleep(index * 700)
      const patience = yield* Random.nextIntBetween(1, 60_000)
      const [took] = yield* Effect.timed(Effect.either(Deadline.within(look(index), patience)))
      yield* must(Duration.toMillis(took) <= patience, "a call ends by its deadline")
    }), { concurrency: "unbounded" })
  // A stream's attempt ends just after its reader has the last of it.
  yield* Effect.sleep(1)
  const { queued, running } = yield* Bulkhead.load(bulkhead)
  yield* must(queued + running === 0, "every permit comes back")
})

/** Half of the callers stream. */
const member = ({ index }: Simulation.Caller) =>
  index % 2 === 0
    ? Effect.asVoid(Llm.generateText({ prompt: `q${index}` }))
    : Stream.runDrain(Llm.streamText({ prompt: `q${index}` }))

/** A crowd on one provider and default options, where a guard has nowhere else to send a call. */
const crowd = (options: Simulation.CrowdOptions) =>
  Effect.provide(
    Simulation.crowd(member, options),
    Llm.fallback([
      Groq.layer({ model: "g", apiKey: ({ tenant }) => Effect.succeed(Redacted.make(`key-of-${tenant}`)) })
    ])
  )

export const scenarios: Record<string, Scenario> = {
  chain: {
    reply,
    checks: [...polite, allClosed],
    scenario: Effect.provide(Effect.all([text("first"), text("second"), objects]), chain())
  },
  streams: {
    reply,
    checks: [...polite, allClosed],
    scenario: Effect.provide(Effect.all([streamed("first", false), streamed("second", true)]), chain())
  },
  guards: {
    reply,
    checks: [Check.keysStayHome(), Check.requestsPerCall(8), Check.statedWaitsKept(), allClosed],
    scenario: crowded
  },
  http: { reply, checks: [Check.statedWaitsKept(), allClosed], scenario: lookups },
  crowd: {
    cost: 20,
    reply,
    checks: [Check.noStarvation("45 seconds"), Check.requestsPerCall(4), Check.statedWaitsKept(), allClosed],
    faults: ["overload", "quota", "transient", "wait", "latency", "order"],
    scenario: crowd({ callers: 80, over: "1 minute" })
  },
  tenants: {
    cost: 4,
    reply,
    checks: [Check.tenantsAreIsolated(), allClosed],
    faults: ["tenant", "order"],
    scenario: crowd({ callers: 18, over: "3 seconds", tenants: ["acme", "globex", "initech"] })
  },
  recovery: {
    reply,
    checks: [Check.keysStayHome(), Check.noSideEffectTwice(), Check.everyTaskEnds(), noDefects],
    scenario: recovering
  },
  runs: {
    reply,
    checks: [],
    faults: ["store", "storeOutage", "crash", "shutdown", "staleLease", "order"],
    scenario: generatedRun
  }
}
