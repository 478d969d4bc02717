/** What a scenario runs in: providers, a store and a process that can die, all following one run's fate. */
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import * as HttpClient from "@effect/platform/HttpClient"
import * as Context from "effect/Context"
import { currentServices } from "effect/DefaultServices"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as FiberRef from "effect/FiberRef"
import * as FiberRefs from "effect/FiberRefs"
import { globalValue } from "effect/GlobalValue"
import * as Random from "effect/Random"
import type * as Scope from "effect/Scope"
import type { Mutable } from "effect/Types"
import { scrub } from "../../failure/redact.js"
import { currentSandbox, sandboxed } from "../../http/transport.js"
import * as Events from "../../policy/Events.js"
import { currentListeners } from "../../policy/events/listeners.js"
import { type Timers, withTimers } from "../../runtime/Timers.js"
import * as Store from "../../store/Store.js"
import { roughly, seconds } from "../../util/words.js"
import { Chance } from "../chance.js"
import * as Fault from "../Fault.js"
import type { Fate, Planned } from "../plan.js"
import type { Request } from "../request.js"
import type { Replies } from "./answer.js"
import { makeClient } from "./client.js"
import { play } from "./play.js"

/** What a simulation supplies. */
export type Supplied = HttpClient.HttpClient | Store.Store | Scope.Scope

/** A request in a simulation, and what became of it. */
export interface Sent extends Request {
  readonly fault: Fault.Fault
  /** How many crashes came before it. */
  readonly restarts: number
  /** When its caller was done with it. */
  readonly endedAt: number | undefined
  /** Whether its caller had been interrupted by then. */
  readonly cancelled: boolean
}

/** What happened in one run. */
export interface History {
  readonly requests: ReadonlyArray<Sent>
  readonly events: ReadonlyArray<Events.Event>
  /** The names given to `Simulation.sideEffect`, in order. */
  readonly sideEffects: ReadonlyArray<string>
}

export const currentLedger: FiberRef.FiberRef<(name: string) => void> = globalValue(
  "effect-resilience/currentLedger",
  () => FiberRef.unsafeMake<(name: string) => void>(() => {})
)

const down = Effect.failSync(() =>
  new Store.StoreError({ reason: "Unavailable", message: "The store is down (injected)." })
)

export class World implements History {
  readonly requests: Array<Sent> = []
  readonly events: Array<Events.Event> = []
  readonly sideEffects: Array<string> = []
  /** The faults that struck. */
  readonly faults: Array<Planned> = []
  /** When the last of them ends. */
  calmAt = 0
  restarts = 0
  /** Why the scenario cannot be simulated, if it reached for a real socket. */
  trespass: string | undefined
  private memory: Store.Service | undefined
  private readonly lines: Array<readonly [at: number, write: () => string]> = []
  private readonly hosts = new Map<string, { sent: number; outage?: { fault: Fault.Fault; until: number } }>()
  private readonly random: Random.Random
  private operations = 0
  private frozen = false
  /** A real store makes its caller wait, so other fibers get their turn even where nothing preempts. */
  private readonly turns: Chance | undefined
  private timers: Timers | undefined
  private readonly fate: Fate
  private readonly replies: Replies | undefined

  constructor(fate: Fate, replies: Replies | undefined) {
    this.fate = fate
    this.replies = replies
    this.random = Random.make(fate.seed)
    if (fate.order !== undefined) {
      this.turns = new Chance(fate.order, 3)
      this.strike({ _tag: "Order", seed: fate.order }, () => "fibers run in a shuffled order")
    }
  }

  get disk(): Store.Service {
    return this.memory ??= Effect.runSync(Store.makeMemory)
  }

  timeline(): Array<string> {
    return this.lines.map(([at, write]) => `${seconds(at).padStart(10)}  ${write()}`)
  }

  /** Ends the record, before what is left of the run is cleared away. */
  freeze(): void {
    this.frozen = true
  }

  /** Runs a scenario, from the start again after each crash. */
  inhabit<A, E, R>(scenario: Effect.Effect<A, E, R>): Effect.Effect<A, E, Exclude<R, Supplied>> {
    const process = Effect.zipRight(this.boot, Effect.scoped(scenario)) as Effect.Effect<A, E, Exclude<R, Supplied>>
    const life: typeof process = withTimers((timers) => {
      this.timers = timers
      const generation = this.restarts
      return Effect.fork(Effect.interruptible(process)).pipe(
        Effect.flatMap(Fiber.await),
        Effect.flatMap((exit) => this.restarts === generation ? exit : life)
      )
    })
    return life
  }

  /** Makes the current fiber a process of this world, for the rest of its life. */
  private get boot(): Effect.Effect<void> {
    return Effect.withFiberRuntime((process) => {
      const generation = this.restarts
      const alive = (): boolean => this.restarts === generation && !this.frozen
      const store = this.store(generation, () => process.unsafeInterruptAsFork(FiberId.none))
      const supplied = Context.make(HttpClient.HttpClient, this.client(alive)).pipe(
        Context.add(Store.Store, store),
        Context.add(
          FetchHttpClient.Fetch,
          () => Promise.reject(new TypeError(this.trespass = sandboxed("FetchHttpClient")))
        )
      )
      const hear = (event: Events.Event) => Effect.sync(() => alive() && this.hear(event))
      const set = <A>(ref: FiberRef.FiberRef<A>, value: A) => [ref, [[process.id(), value]]] as const
      const entries = [
        set(FiberRef.currentContext, Context.merge(process.currentContext, supplied)),
        set(currentServices, Context.add(process.currentDefaultServices, Random.Random, this.random)),
        set(currentListeners, [...process.getFiberRef(currentListeners), hear]),
        set(currentLedger, (name) => alive() && this.perform(name)),
        set(currentSandbox, (problem) => this.trespass = problem),
        // Span ids are not drawn from `Random`, and would make two runs of one seed differ.
        set(HttpClient.currentTracerPropagation, false)
      ] as const
      return Effect.updateFiberRefs((_, refs) => FiberRefs.updateManyAs(refs, { entries }))
    })
  }

  private now(): number {
    return this.timers?.now() ?? 0
  }

  private note(write: () => string): void {
    this.lines.push([this.now(), write])
  }

  private strike(fault: Planned, write?: () => string): void {
    this.faults.push(fault)
    this.calmAt = Math.max(
      this.calmAt,
      this.now() + (fault._tag === "Http" ? (fault.forMillis ?? 0) + (fault.fault.delayMillis ?? 0) : 0)
    )
    if (write !== undefined) this.note(write)
  }

  private hear(event: Events.Event): void {
    this.events.push(event)
    this.note(() => Events.describe(event))
  }

  private perform(name: string): void {
    this.sideEffects.push(name)
    this.note(() => `side effect: ${name}`)
  }

  private faultFor(name: string): readonly [Fault.Fault, remark: string] {
    const host = this.hosts.get(name) ?? { sent: 0 }
    this.hosts.set(name, host)
    const number = host.sent++
    if (host.outage !== undefined && this.now() < host.outage.until) return [host.outage.fault, " (outage)"]
    const planned = this.fate.request(name, number)
    if (planned === undefined) return [Fault.ok, ""]
    this.strike(planned)
    if (planned.forMillis === undefined) return [planned.fault, ""]
    host.outage = { fault: planned.fault, until: this.now() + planned.forMillis }
    return [planned.fault, ` (an outage of ${roughly(planned.forMillis)} begins)`]
  }

  /** A dead process's finalizers still run, but they reach nothing outside it. */
  private client(alive: () => boolean): HttpClient.HttpClient {
    return makeClient((request, progress) => {
      if (!alive()) return [Effect.interrupt, () => {}]
      const [fault, remark] = this.faultFor(request.host)
      const sent: Mutable<Sent> = { fault, restarts: this.restarts, endedAt: undefined, cancelled: false, ...request }
      this.requests.push(sent)
      this.note(() =>
        `${request.method} ${scrub(request.url.replace(/^\w+:\/\/|[?#].*/gs, ""))} -> ${Fault.describe(fault)}${remark}`
      )
      return [play(fault, request, { progress, replies: this.replies }), (cancelled) => {
        if (sent.endedAt !== undefined) return
        sent.endedAt = this.now()
        sent.cancelled = cancelled
      }]
    })
  }

  private store(generation: number, crash: () => void): Store.Service {
    const operate = <A>(verb: "read" | "write", operation: Effect.Effect<A, Store.StoreError>) =>
      Effect.suspend((): Effect.Effect<A, Store.StoreError> => {
        if (this.restarts !== generation || this.frozen) return Effect.interrupt
        const fault = this.fate.operation(this.operations++, verb === "write")
        if (fault === undefined) {
          return this.turns !== undefined && this.turns.next() < 0.5
            ? Effect.tap(operation, Effect.yieldNow())
            : operation
        }
        if (fault._tag === "Store") {
          this.strike(
            fault,
            () => fault.how === "fail" ? `a store ${verb} fails` : `a store ${verb} is made, but reported as failed`
          )
          return fault.how === "fail" ? down : Effect.zipRight(operation, down)
        }
        this.strike(fault, () => `the process crashes before a store ${verb}, and restarts`)
        this.restarts++
        crash()
        return Effect.interrupt
      })
    return {
      get: (address) => operate("read", this.disk.get(address)),
      list: (space, page) => operate("read", this.disk.list(space, page)),
      swap: (change) => operate("write", this.disk.swap(change)),
      presence: { self: String(generation), isGone: (name) => Effect.sync(() => Number(name) < this.restarts) }
    }
  }
}
