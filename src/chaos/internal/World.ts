/** What a scenario runs in: providers, a store and a process that can die, all following one run's fate. */
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import * as HttpClient from "@effect/platform/HttpClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Random from "effect/Random"
import type * as Scope from "effect/Scope"
import type { Mutable } from "effect/Types"
import { scrub } from "../../failure/redact.js"
import { currentSandbox, sandboxed } from "../../http/transport.js"
import { currentTenant } from "../../policy/engine/ambient.js"
import * as Events from "../../policy/Events.js"
import { currentListeners } from "../../policy/events/listeners.js"
import { interruptNow, withFiber } from "../../runtime/fiber.js"
import { type FiberLocal, fiberLocal, readLocal } from "../../runtime/fiberLocal.js"
import { Flag } from "../../runtime/Flag.js"
import { type Timers, withTimers } from "../../runtime/Timers.js"
import { equip } from "../../runtime/virtual.js"
import * as Store from "../../store/Store.js"
import { seconds } from "../../util/words.js"
import * as Fault from "../Fault.js"
import type { Fate, Planned } from "../plan.js"
import type { Request } from "../request.js"
import type { Replies } from "./answer.js"
import { makeClient } from "./client.js"
import { type BeginCall, type Call, type Caller, currentBeginCall, currentCall } from "./crowd.js"
import { Disk, Process } from "./Disk.js"
import { Host } from "./Host.js"
import { play } from "./play.js"

/**
 * What a simulation supplies.
 *
 * @since 0.1.0
 * @category models
 */
export type Supplied = HttpClient.HttpClient | Store.Store | Scope.Scope

/**
 * A request in a simulation, and what became of it.
 *
 * @since 0.1.0
 * @category models
 */
export interface Sent extends Request {
  readonly fault: Fault.Fault
  /** How many restarts came before it. */
  readonly restarts: number
  /** When its caller was done with it. */
  readonly endedAt: number | undefined
  /** Whether its caller had been interrupted by then. */
  readonly cancelled: boolean
  readonly tenant?: string | undefined
  /** Whether its fault was aimed at that tenant alone. */
  readonly aimed?: boolean | undefined
  /** The member of a `Simulation.crowd` that sent it. */
  readonly call?: Call | undefined
}

/**
 * What happened in one run.
 *
 * @since 0.1.0
 * @category models
 */
export interface History {
  readonly requests: ReadonlyArray<Sent>
  readonly events: ReadonlyArray<Events.Event>
  /** The names given to `Simulation.sideEffect`, in order. */
  readonly sideEffects: ReadonlyArray<string>
  /** The members of each `Simulation.crowd`, in the order that they came. */
  readonly calls?: ReadonlyArray<Call> | undefined
}

export const currentLedger: FiberLocal<(name: string) => void> = fiberLocal<(name: string) => void>(
  "currentLedger",
  () => {}
)

export class World implements History {
  readonly requests: Array<Sent> = []
  readonly events: Array<Events.Event> = []
  readonly sideEffects: Array<string> = []
  readonly calls: Array<Call> = []
  /** The faults that struck. */
  readonly faults: Array<Planned> = []
  /** When the last of them ends. */
  calmAt = 0
  restarts = 0
  /** Why the scenario cannot be simulated, if it reached for a real socket. */
  trespass: string | undefined
  private readonly shared: Disk
  private readonly lines: Array<readonly [at: number, write: () => string]> = []
  private readonly hosts = new Map<string, Host>()
  private readonly random: Random.Random
  private frozen = false
  private timers: Timers | undefined
  private readonly fate: Fate
  private readonly replies: Replies | undefined

  constructor(fate: Fate, replies: Replies | undefined) {
    this.fate = fate
    this.replies = replies
    this.random = Random.make(fate.seed)
    this.shared = new Disk(fate, {
      now: () => this.now(),
      isOver: () => this.frozen,
      strike: (fault, write) => this.strike(fault, write)
    })
    if (fate.order !== undefined) {
      this.strike({ _tag: "Order", seed: fate.order }, () => "fibers run in a shuffled order")
    }
  }

  get disk(): Store.Service {
    return this.shared.direct
  }

  timeline(): Array<string> {
    return this.lines.map(([at, write]) => `${seconds(at).padStart(10)}  ${write()}`)
  }

  /** Ends the record, before what is left of the run is cleared away. */
  freeze(): void {
    this.frozen = true
  }

  /** Runs a scenario, from the start again whenever its process has crashed, shut down or stalled. */
  inhabit<A, E, R>(scenario: Effect.Effect<A, E, R>): Effect.Effect<A, E, Exclude<R, Supplied>> {
    const life: Effect.Effect<A, E, Exclude<R, Supplied>> = withTimers((timers) => {
      this.timers = timers
      const process = new Process()
      const over = new Flag()
      const program = Effect.zipRight(
        this.boot(process, over),
        Effect.onExit(Effect.scoped(scenario), (exit) => process.closing.run(exit))
      ) as typeof life
      return Effect.gen(this, function*() {
        const fiber = yield* Effect.fork(Effect.interruptible(program))
        fiber.addObserver(() => over.raise())
        yield* over.raised
        if (process.state === "Running") return yield* Effect.flatten(Fiber.await(fiber))
        if (process.state === "Stopping") process.state = "Gone"
        this.restarts++
        return yield* life
      })
    })
    return life
  }

  /** Makes the current fiber a process of this world, for the rest of its life. `replace` is raised if it stalls. */
  private boot(self: Process, replace: Flag): Effect.Effect<void> {
    return withFiber((process) => {
      const alive = (): boolean => self.isAlive && !this.frozen
      const store = this.shared.connect(self, () => self.state === "Stalled" ? replace.raise() : interruptNow(process))
      const supplied = Context.make(HttpClient.HttpClient, this.client(alive)).pipe(
        Context.add(Store.Store, store),
        Context.add(
          FetchHttpClient.Fetch,
          () => Promise.reject(new TypeError(this.trespass = sandboxed("FetchHttpClient")))
        )
      )
      const hear = (event: Events.Event) => Effect.sync(() => alive() && this.hear(event))
      return equip(process, supplied, this.random, (set) => {
        set(currentListeners, [...readLocal(process, currentListeners), hear])
        set(currentLedger, (name) => alive() && this.perform(name))
        set(currentBeginCall, (caller) => this.beginCall(caller))
        set(currentSandbox, (problem) => this.trespass = problem)
        // Span ids are not drawn from `Random`, and would make two runs of one seed differ.
        set(HttpClient.currentTracerPropagation, false)
      })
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
      this.now() + (fault._tag === "Order" ? 0 : fault.forMillis ?? 0) +
        (fault._tag === "Http" ? fault.fault.delayMillis ?? 0 : 0)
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

  private beginCall(caller: Caller): ReturnType<BeginCall> {
    const call: Mutable<Call> = { ...caller, startedAt: this.now(), endedAt: undefined, answered: false }
    this.calls.push(call)
    return { call, end: (answered) => void Object.assign(call, { endedAt: this.now(), answered }) }
  }

  private hostOf(name: string): Host {
    if (!this.hosts.has(name)) this.hosts.set(name, new Host(name, this.fate))
    return this.hosts.get(name)!
  }

  /** A dead process's finalizers still run, but they reach nothing outside it. */
  private client(alive: () => boolean): HttpClient.HttpClient {
    return makeClient((request, progress, sender) => {
      if (!alive()) return [Effect.interrupt, () => {}]
      const [tenant, call] = [readLocal(sender, currentTenant), readLocal(sender, currentCall)]
      const { aimed, begins, fault, remark } = this.hostOf(request.host).treat(request, tenant)
      if (begins !== undefined) this.strike(begins)
      const sent: Mutable<Sent> = {
        fault,
        restarts: this.restarts,
        endedAt: undefined,
        cancelled: false,
        ...tenant !== undefined && { tenant, aimed },
        ...call && { call },
        ...request
      }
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
}
