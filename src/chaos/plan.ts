/** The faults of one run, as data, and the drawing of them. */
import { Chance } from "./chance.js"
import * as Fault from "./Fault.js"

/**
 * One fault of a run, and where it strikes. Requests and store operations count from 0.
 *
 * @since 0.1.0
 * @category models
 */
export type Planned =
  | {
    readonly _tag: "Http"
    readonly host: string
    /** Counted on this host alone. */
    readonly request: number
    readonly fault: Fault.Fault
    /** Makes it an outage: every request to the host gets the fault for this long. */
    readonly forMillis?: number
    /** Spares this many requests at a time, and answers each of them in a second. */
    readonly slots?: number
    /** In place of the fault, allows each key this many requests a minute, and says so in headers. */
    readonly quota?: number
    /** Spares every other tenant. */
    readonly tenant?: string
  }
  | {
    readonly _tag: "Store"
    readonly operation: number
    /** `unacknowledged` makes the write and then reports a failure. */
    readonly how: "fail" | "unacknowledged"
    /** Makes it an outage: every operation gets the fault for this long. */
    readonly forMillis?: number
    /** The failure comes after 10 seconds with no answer. */
    readonly silent?: boolean
  }
  /** The process dies just before this store operation, and the scenario starts again on the same store. */
  | {
    readonly _tag: "Crash"
    readonly operation: number
    /**
     * `machine`: nobody can tell that it died, so its leases must run out. `shutdown`: it gets SIGTERM, and may stop in
     * good order. `stall`: it is taken for dead but goes on, and its store operations arrive `forMillis` later.
     */
    readonly how?: "machine" | "shutdown" | "stall"
    readonly forMillis?: number
  }
  /** Fibers take turns in this seed's order. */
  | { readonly _tag: "Order"; readonly seed: number }

/**
 * All that it takes to repeat a run.
 *
 * @since 0.1.0
 * @category models
 */
export interface Plan {
  /** Seeds the scenario's `Random`. */
  readonly seed: number
  readonly faults: ReadonlyArray<Planned>
}

export type HttpFault = Extract<Planned, { _tag: "Http" }>
export type StoreFault = Extract<Planned, { _tag: "Store" }>
export type ProcessFault = Extract<Planned, { _tag: "Crash" }>

/** Says what happens to each request and store operation. */
export interface Fate {
  readonly seed: number
  readonly order: number | undefined
  request(host: string, request: number, tenant: string | undefined): HttpFault | undefined
  operation(operation: number, isWrite: boolean): StoreFault | ProcessFault | undefined
}

export const follow = ({ faults, seed }: Plan): Fate => ({
  seed,
  order: faults.find((fault) => fault._tag === "Order")?.seed,
  request: (host, request) =>
    faults.find((fault): fault is HttpFault =>
      fault._tag === "Http" && fault.host === host && fault.request === request
    ),
  operation: (operation) =>
    faults.find((fault): fault is StoreFault | ProcessFault => "operation" in fault && fault.operation === operation)
})

const midway = (chance: Chance): Fault.Midway => ({ after: chance.integer(3) })

const transient = (chance: Chance): Fault.Fault =>
  chance.pick([
    Fault.status(500),
    Fault.status(502),
    Fault.status(503),
    Fault.status(504),
    Fault.status(429),
    Fault.error("Overloaded")
  ])

/**
 * A family of faults that a search can switch on.
 *
 * @since 0.1.0
 * @category models
 */
export type Kind =
  | "transient"
  | "permanent"
  | "wait"
  | "latency"
  | "network"
  | "silence"
  | "cut"
  | "sample"
  | "outage"
  | "store"
  | "crash"
  | "order"
  | "storeOutage"
  | "shutdown"
  | "staleLease"
  | "overload"
  | "quota"
  | "tenant"

type StoreKind = "store" | "crash" | "storeOutage" | "shutdown" | "staleLease"
type CrowdKind = "overload" | "quota" | "tenant"
type HttpKind = Exclude<Kind, StoreKind | CrowdKind | "order">

const httpKinds: Record<HttpKind, (chance: Chance) => Fault.Fault> = {
  transient,
  permanent: (chance) =>
    chance.pick([
      Fault.status(401),
      Fault.status(400),
      Fault.status(403),
      Fault.status(404),
      Fault.error("QuotaExhausted")
    ]),
  wait: (chance) => Fault.status(chance.pick([429, 429, 503]), { retryAfter: chance.pick([1, 2, 5, 30, 120]) * 1000 }),
  latency: (chance) => Fault.delay(chance.pick([10, 100, 1000, 5000, 45_000, 370_000])),
  network: (chance) => chance.pick([Fault.reset, Fault.refuse, Fault.abort]),
  silence: (chance) =>
    chance.pick([
      Fault.silence,
      Fault.silence,
      Fault.unreachable,
      Fault.stall(midway(chance)),
      Fault.keepAlive({ every: 60_000 })
    ]),
  cut: (chance) =>
    chance.pick([Fault.cut, Fault.close, (options: Fault.Midway) => Fault.errorIn200("Overloaded", options)])(
      midway(chance)
    ),
  sample: (chance) =>
    chance.pick([Fault.empty, Fault.malformed, Fault.truncated, Fault.html, Fault.refusal, Fault.badToolCall]),
  outage: (chance) => chance.pick([transient(chance), Fault.status(503), Fault.refuse, Fault.silence])
}

/** Outages that spare some of the requests. */
const crowdKinds: Record<
  CrowdKind,
  (chance: Chance, tenant: string) => Pick<HttpFault, "fault" | "slots" | "quota" | "tenant">
> = {
  overload: (chance) => ({
    slots: chance.pick([1, 3, 10]),
    fault: chance.pick([Fault.status(429), Fault.status(503), Fault.status(429, { retryAfter: 1000 })])
  }),
  quota: (chance) => ({ quota: chance.pick([10, 30, 120]), fault: Fault.status(429) }),
  tenant: (chance, tenant) => ({
    tenant,
    fault: chance.pick([
      Fault.status(401),
      Fault.status(403),
      Fault.status(404),
      Fault.status(429),
      Fault.status(429, { retryAfter: 120_000 }),
      Fault.status(500),
      Fault.error("QuotaExhausted")
    ])
  })
}

const storeKinds: Record<
  StoreKind,
  (chance: Chance, operation: number, isWrite: boolean) => StoreFault | ProcessFault
> = {
  store: (chance, operation, isWrite) => ({
    _tag: "Store",
    operation,
    how: isWrite ? chance.pick(["fail", "unacknowledged"] as const) : "fail"
  }),
  crash: (_, operation) => ({ _tag: "Crash", operation }),
  storeOutage: (chance, operation) => ({
    _tag: "Store",
    operation,
    how: chance.pick(["fail", "fail", "unacknowledged"] as const),
    forMillis: chance.pick([200, 3000, 20_000, 120_000]),
    ...chance.next() < 0.4 && { silent: true }
  }),
  shutdown: (_, operation) => ({ _tag: "Crash", operation, how: "shutdown" }),
  staleLease: (chance, operation) =>
    chance.next() < 0.3
      ? { _tag: "Crash", operation, how: "machine" }
      : { _tag: "Crash", operation, how: "stall", forMillis: chance.pick([0, 1000, 20_000, 60_000]) }
}

/** The kinds of release 0.1.0, so that a seed gives the runs that it gave then. */
export const defaultKinds: ReadonlyArray<Kind> = [
  ...Object.keys(httpKinds) as Array<HttpKind>,
  "store",
  "crash",
  "order"
]

export const allKinds: ReadonlyArray<Kind> = [
  ...defaultKinds,
  "storeOutage",
  "shutdown",
  "staleLease",
  ...Object.keys(crowdKinds) as Array<CrowdKind>
]

export const randomFault = (chance: Chance, kinds: ReadonlyArray<Kind>): Fault.Fault | undefined => {
  const usable = kinds.filter((kind) => kind in httpKinds) as Array<HttpKind>
  return usable.length === 0 ? undefined : httpKinds[chance.pick(usable)](chance)
}

/**
 * Draws faults as the run asks for them, so they land on what the program really does. The seed also picks which kinds
 * are on and how thick they fall, since one even mix rarely gives a long run of a single fault.
 */
export const draw = (seed: number, allowed: ReadonlyArray<Kind>, maxFaults: number): Fate => {
  const chance = new Chance(seed, 1)
  const density = chance.pick([0.15, 0.3, 0.6])
  const sure = chance.pick(allowed)
  const kinds = allowed.filter((kind) => kind === sure || chance.next() < density)
  const onHttp = kinds.filter((kind) => kind in httpKinds || kind in crowdKinds) as Array<HttpKind | CrowdKind>
  const onStore = kinds.filter((kind) => kind in storeKinds) as Array<StoreKind>
  const [httpRate, storeRate] = [chance.pick([0.03, 0.15, 0.4, 0.7, 1]), chance.pick([0.02, 0.08, 0.25])]
  let left = 1 + chance.integer(maxFaults)
  const strikes = (rate: number): boolean => left > 0 && chance.next() < rate && left-- > 0
  return {
    seed,
    order: kinds.includes("order") ? chance.integer(1e6) : undefined,
    request: (host, request, tenant) => {
      const usable = tenant === undefined ? onHttp.filter((kind) => kind !== "tenant") : onHttp
      if (usable.length === 0 || !strikes(httpRate)) return undefined
      const kind = chance.pick(usable)
      if (kind === "overload" || kind === "quota" || kind === "tenant") {
        const forMillis = chance.pick([10_000, 120_000, 3_600_000])
        return { _tag: "Http", host, request, ...crowdKinds[kind](chance, tenant!), forMillis }
      }
      const fault = httpKinds[kind](chance)
      const late = kind !== "latency" && kinds.includes("latency") && chance.next() < 0.3
      const planned = {
        _tag: "Http",
        host,
        request,
        fault: late ? Fault.delay(chance.pick([10, 100, 1000]), fault) : fault
      } as const
      return kind === "outage" ? { ...planned, forMillis: chance.pick([1000, 10_000, 120_000, 3_600_000]) } : planned
    },
    operation: (operation, isWrite) => {
      if (onStore.length === 0 || !strikes(storeRate)) return undefined
      return storeKinds[chance.pick(onStore)](chance, operation, isWrite)
    }
  }
}
