/** Crowds against providers that are full, slow or down. The load benchmark and the tests both play these. */
import { Clock, Effect, Layer, Logger, LogLevel, Option, Random, Redacted } from "effect"
import { Anthropic, Llm, OpenAi, Pool } from "effect-resilience"
import { Capacity, Fault, ScriptedClient, VirtualTime } from "effect-resilience/testing"
import { quantile } from "./measure.js"

export type Script = (request: Parameters<ReturnType<typeof Capacity.slots>>[0]) => Fault.Fault

/** One call. It yields whether it was answered. */
export type Ask = Effect.Effect<boolean>

export interface Setting {
  /** In order. An inner list is a pool. */
  readonly providers: ReadonlyArray<Script | ReadonlyArray<Script>>
  readonly options?: Llm.Options
  readonly dialect?: "anthropic"
}

/** Plays some traffic against providers, with one library, in virtual time. */
export type Player = <A>(setting: Setting, traffic: (ask: Ask) => Effect.Effect<A>, seed: number) => Promise<A>

export const prompt = "Summarise this ticket. ".repeat(40)

export const ours: Player = ({ dialect, options, providers }, traffic, seed) => {
  const scripts = providers.flat()
  const layerOf = (script: Script) => {
    const own = { model: "m", apiKey: Redacted.make("key"), baseUrl: `http://p${scripts.indexOf(script)}.test` }
    return dialect === "anthropic" ? Anthropic.layer(own) : OpenAi.layer(own)
  }
  const chain = Llm.fallback(
    providers.map((tier) => typeof tier === "function" ? layerOf(tier) : Pool.layer(tier.map(layerOf))),
    options
  )
  const client = ScriptedClient.layer((request) => scripts[parseInt(request.host.slice(1))]!(request))
  const program = Effect.flatMap(Llm.Llm, (llm) => traffic(Effect.isSuccess(llm.generateText({ prompt }))))
  return Effect.runPromise(VirtualTime.run(
    program.pipe(Effect.provide(Layer.provide(chain, client)), Logger.withMinimumLogLevel(LogLevel.None)),
    { seed }
  ))
}

interface Outcome {
  readonly answered: boolean
  readonly tookMillis: number
  readonly endedAt: number
}

const timed = (ask: Ask): Effect.Effect<Outcome> =>
  Effect.flatMap(
    Clock.currentTimeMillis,
    (startedAt) =>
      Effect.zipWith(ask, Clock.currentTimeMillis, (answered, endedAt) => ({
        answered,
        endedAt,
        tookMillis: endedAt - startedAt
      }))
  )

const batch = (jobs: number, concurrency: number) => (ask: Ask) =>
  Effect.replicateEffect(timed(ask), jobs, { concurrency })

/** Calls start on time, whether or not earlier ones have ended. */
const arrivals = (calls: number, perSecond: number, giveUpMillis: number = Infinity) => (ask: Ask) => {
  const bounded = giveUpMillis === Infinity
    ? ask
    : Effect.map(Effect.timeoutOption(ask, giveUpMillis), Option.getOrElse(() => false))
  return Effect.forEach(
    Array(calls).keys(),
    (index) => Effect.delay(timed(bounded), Math.round(index * 1000 / perSecond)),
    { concurrency: "unbounded" }
  )
}

const answers = (outcomes: ReadonlyArray<Outcome>): number => outcomes.filter(({ answered }) => answered).length
const endOf = (outcomes: ReadonlyArray<Outcome>): number => Math.max(...outcomes.map(({ endedAt }) => endedAt))

const counted = (script: Script) => {
  const seen = { requests: 0, refusals: 0 }
  const counting: Script = (request) => {
    const fault = script(request)
    seen.requests++
    if (fault._tag === "Status") seen.refusals++
    return fault
  }
  return [counting, seen] as const
}

/** The constants of one run. */
export interface Variant {
  readonly seed: number
  /** How long a refusal takes. */
  readonly refusalMillis: number
  /** Multiplies the providers' latencies. */
  readonly pace: number
}

const worldOf = ({ pace, refusalMillis, seed }: Variant) => {
  const random = Random.make(seed)
  const chance = (): number => Effect.runSync(Effect.withRandom(Random.next, random))
  const around = (millis: number) => (): number => Math.round(millis * pace * (0.8 + 0.4 * chance()))
  const refusal = (status: number, retryAfter?: number): Fault.Fault =>
    Fault.delay(refusalMillis, Fault.status(status, { retryAfter }))
  const healthy = (millis: number): Script => () => Fault.delay(around(millis)())
  return { chance, around, refusal, healthy }
}

export interface Figure {
  readonly name: string
  readonly value: number
  /** What ours must reach. */
  readonly target?: readonly ["<=" | ">=", number]
}

export interface Crowd {
  /** Whether a library with one provider and no hedging can play it. */
  readonly forPeers: boolean
  readonly play: (player: Player, variant: Variant) => Promise<ReadonlyArray<Figure>>
}

const atLeast = (name: string, value: number, bound: number): Figure => ({ name, value, target: [">=", bound] })
const atMost = (name: string, value: number, bound: number): Figure => ({ name, value, target: ["<=", bound] })

const outage = (millis: number): Crowd => ({
  forPeers: true,
  play: async (player, variant) => {
    const { healthy, refusal } = worldOf(variant)
    const good = healthy(200)
    const script: Script = (request) => request.at >= 1000 && request.at < 1000 + millis ? refusal(503) : good(request)
    return [atLeast("answers", answers(await player({ providers: [script] }, batch(500, 10), variant.seed)), 495)]
  }
})

const overload = (status: number, retryAfter?: number): Crowd => ({
  forPeers: true,
  play: async (player, variant) => {
    const { around, refusal } = worldOf(variant)
    const [slots, latency, millis] = [10, 500 * variant.pace, 60_000]
    const capacity = Math.round(millis * slots / latency)
    const [script, seen] = counted(
      Capacity.slots({ slots, latency: around(500), refusal: refusal(status, retryAfter) })
    )
    const all = await player(
      { providers: [script] },
      arrivals(3 * capacity, 3000 * slots / latency, 10_000),
      variant.seed
    )
    const inTime = all.filter(({ answered, endedAt }) => answered && endedAt <= millis + latency)
    return [
      atLeast("share of capacity answered", inTime.length / capacity, 0.9),
      atMost("requests a call", seen.requests / all.length, 1),
      atMost("p99 over an unloaded answer", quantile(inTime.map(({ tookMillis }) => tookMillis), 0.99) / latency, 5)
    ]
  }
})

const tokenQuota = (dialect?: "anthropic"): Crowd => ({
  forPeers: dialect === undefined,
  play: async (player, variant) => {
    const { around } = worldOf(variant)
    // The provider counts tokens in its own way, which is not our estimate.
    const [limit, cost, jobs] = [60_000, [250, 1000, 100][variant.seed % 3]!, 1000]
    const quota = Capacity.quota({ limit, tokens: () => cost, latency: around(300) })
    const [script, seen] = counted((request) => {
      const fault = quota(request)
      return fault._tag === "Status" ? Fault.delay(variant.refusalMillis, fault) : fault
    })
    const all = await player({ providers: [script], ...dialect && { dialect } }, batch(jobs, 50), variant.seed)
    return [
      atLeast("answers", answers(all), jobs),
      atMost("refusals an answer", seen.refusals / answers(all), 0.2),
      atLeast("share of the quota used", answers(all) * cost / (limit * (1 + endOf(all) / 60_000)), 0.85)
    ]
  }
})

const flaky = (rate: number, jobs: number, least: number): Crowd => ({
  forPeers: true,
  play: async (player, variant) => {
    const { chance, healthy, refusal } = worldOf(variant)
    const good = healthy(500)
    const script: Script = (request) => chance() < rate ? refusal(503) : good(request)
    const all = await player({ providers: [script] }, batch(jobs, 20), variant.seed)
    return [atLeast("answers", answers(all), least), { name: "seconds", value: endOf(all) / 1000 }]
  }
})

export const crowds: Readonly<Record<string, Crowd>> = {
  "A batch of 500, 10 at a time; 503 for 2 s": outage(2000),
  "The same, with 503 for 20 s": outage(20_000),
  "Three times capacity; a bare 503": overload(503),
  "Three times capacity; a bare 429": overload(429),
  "Three times capacity; 429 with a wait": overload(429, 1000),
  "1,000 jobs, 100 at a time; 10 slots of 200 ms": {
    forPeers: true,
    play: async (player, variant) => {
      const { around, refusal } = worldOf(variant)
      const script = Capacity.slots({ slots: 10, latency: around(200), refusal: refusal(429) })
      const all = await player({ providers: [script] }, batch(1000, 100), variant.seed)
      const longest = Math.max(...all.map(({ tookMillis }) => tookMillis)) / 1000
      return [atLeast("answers", answers(all), 995), atMost("longest call, s", longest / Math.max(1, variant.pace), 8)]
    }
  },
  "100 callers; 10 slots of 1.5 s": {
    forPeers: true,
    play: async (player, variant) => {
      const { around, refusal } = worldOf(variant)
      const script = Capacity.slots({
        slots: 10,
        latency: around(1500),
        refusal: refusal(variant.seed % 2 ? 429 : 503)
      })
      return [atLeast("answers", answers(await player({ providers: [script] }, batch(100, 100), variant.seed)), 100)]
    }
  },
  "300 callers; 30 slots; 429 with Retry-After: 1": {
    forPeers: true,
    play: async (player, variant) => {
      const { around, refusal } = worldOf(variant)
      const [script, seen] = counted(Capacity.slots({ slots: 30, latency: around(500), refusal: refusal(429, 1000) }))
      const all = await player({ providers: [script] }, batch(300, 300), variant.seed)
      return [atLeast("answers", answers(all), 300), atMost("refusals", seen.refusals, 400)]
    }
  },
  "50 workers on a token quota, in OpenAI's headers": tokenQuota(),
  "The same, in Anthropic's headers": tokenQuota("anthropic"),
  "The primary turns 30 times slower; hedged at p95": {
    forPeers: false,
    play: async (player, variant) => {
      const { healthy } = worldOf(variant)
      const [fast, slow] = [healthy(200), healthy(6000)]
      let sentLate = 0
      const primary: Script = (request) => request.at < 10_000 ? fast(request) : (sentLate++, slow(request))
      const setting = { providers: [primary, healthy(300)], options: { hedge: { quantile: 0.95 } } }
      const late = (await player(setting, arrivals(1200, 30), variant.seed)).slice(300)
      const inTime = late.filter(({ answered, tookMillis }) => answered && tookMillis <= 1000 * variant.pace)
      return [
        atLeast("share answered in time", inTime.length / late.length, 0.9),
        atMost("share sent to the primary", sentLate / late.length, 0.3)
      ]
    }
  },
  "A silent primary, hedged; 300 calls": {
    forPeers: false,
    play: async (player, variant) => {
      const [primary, seen] = counted(() => Fault.silence)
      const setting = { providers: [primary, worldOf(variant).healthy(200)], options: { hedge: { delay: 300 } } }
      const all = await player(setting, arrivals(300, 30), variant.seed)
      return [atLeast("answers", answers(all), 300), atMost("requests to it", seen.requests, 60)]
    }
  },
  "A dead primary; 300 calls at 30/s": {
    forPeers: false,
    play: async (player, variant) => {
      const { healthy, refusal } = worldOf(variant)
      const [primary, seen] = counted(() => refusal(503))
      const all = await player({ providers: [primary, healthy(50)] }, arrivals(300, 30), variant.seed)
      return [atLeast("answers", answers(all), 300), atMost("requests to it", seen.requests, 8)]
    }
  },
  "A pool with 5, 15 and 40 slots": {
    forPeers: false,
    play: async (player, variant) => {
      const { around, refusal } = worldOf(variant)
      const pool = [5, 15, 40].map((slots) => Capacity.slots({ slots, latency: around(500), refusal: refusal(429) }))
      const all = await player({ providers: [pool] }, batch(2000, 150), variant.seed)
      const best = 2000 / 60 * 500 * variant.pace
      return [atLeast("answers", answers(all), 2000), atLeast("share of their sum", best / endOf(all), 0.75)]
    }
  },
  "A pool of three, one ten times slower": {
    forPeers: false,
    play: async (player, variant) => {
      const { healthy } = worldOf(variant)
      const [slow, seen] = counted(healthy(2000))
      const traffic = [batch(600, 1), batch(600, 20), arrivals(600, 30)][variant.seed % 3]!
      await player({ providers: [[slow, healthy(200), healthy(200)]] }, traffic, variant.seed)
      return [atMost("its share", seen.requests / 600, 0.06)]
    }
  },
  "20% random 503s; 2,000 jobs, 20 at a time": flaky(0.2, 2000, 1992),
  "70% random 503s; 200 jobs, 20 at a time": flaky(0.7, 200, 135),
  "A healthy provider whose answers vary a hundredfold": {
    forPeers: true,
    play: async (player, variant) => {
      const { chance } = worldOf(variant)
      let served = 0
      const script: Script = () => {
        const millis = Math.round(100 * variant.pace * 100 ** chance())
        served += millis
        return Fault.delay(millis)
      }
      const all = await player({ providers: [script] }, batch(1000, 100), variant.seed)
      return [atMost("time in calls over time in answers", all.reduce((sum, o) => sum + o.tookMillis, 0) / served, 1)]
    }
  }
}

/** Several processes, each with a chain of its own, share one provider that has 10 slots. */
export const sharedProvider = (status: number, processes: number, variant: Variant): Promise<number> => {
  const { around, refusal } = worldOf(variant)
  const client = ScriptedClient.layer(Capacity.slots({ slots: 10, latency: around(500), refusal: refusal(status) }))
  const process = Effect.flatMap(
    Llm.make([OpenAi.layer({ model: "m", baseUrl: "http://p.test" })]),
    (llm) => batch(200, 20)(Effect.isSuccess(llm.generateText({ prompt })))
  )
  const program = Effect.replicateEffect(process, processes, { concurrency: "unbounded" }).pipe(
    Effect.map((outcomes) => answers(outcomes.flat()) / outcomes.flat().length),
    Effect.scoped,
    Effect.provide(client),
    Logger.withMinimumLogLevel(LogLevel.None)
  )
  return Effect.runPromise(VirtualTime.run(program, { seed: variant.seed }))
}
