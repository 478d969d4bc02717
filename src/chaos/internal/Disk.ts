/** The store that every process of a simulated world shares, and the faults that strike at its operations. */
import * as Effect from "effect/Effect"
import { Closing } from "../../store/Closing.js"
import * as Store from "../../store/Store.js"
import { roughly } from "../../util/words.js"
import { Chance } from "../chance.js"
import type { Fate, Planned, ProcessFault, StoreFault } from "../plan.js"

/** One life of the scenario. */
export class Process {
  /** `Stalled` has been replaced, but goes on. `Gone` is dead and known to be. `Lost` is dead on another machine. */
  state: "Running" | "Stopping" | "Stalled" | "Gone" | "Lost" = "Running"
  stalledUntil = 0
  readonly closing = new Closing()

  get isAlive(): boolean {
    return this.state !== "Gone" && this.state !== "Lost"
  }
}

export interface Surroundings {
  readonly now: () => number
  readonly isOver: () => boolean
  readonly strike: (fault: Planned, write: () => string) => void
}

type Operation<A> = Effect.Effect<A, Store.StoreError>

const down = Effect.failSync(() =>
  new Store.StoreError({ reason: "Unavailable", message: "The store is down (injected)." })
)

/** How long the stores on a server wait for an answer. */
const silenceMillis = 10_000

const spoil = <A>({ how, silent }: StoreFault, operation: Operation<A>): Operation<A> =>
  Effect.zipRight(how === "fail" ? Effect.void : operation, silent ? Effect.delay(down, silenceMillis) : down)

const describeStore = ({ forMillis, how, silent }: StoreFault, verb: string): string =>
  forMillis === undefined
    ? how === "fail" ? `a store ${verb} fails` : `a store ${verb} is made, but reported as failed`
    : `the store ${silent ? "goes silent" : "is down"} for ${roughly(forMillis)}${
      how === "fail" ? "" : ", but still makes changes"
    }`

const describeProcess = ({ forMillis = 0, how }: ProcessFault, verb: string): string =>
  how === "shutdown"
    ? `the process gets SIGTERM at a store ${verb}, and restarts once it has stopped`
    : how === "stall"
    ? `the process stalls at a store ${verb} for ${roughly(forMillis)}, and another takes its place`
    : `the process crashes before a store ${verb}, and restarts${how === "machine" ? " on another machine" : ""}`

export class Disk {
  private memory: Store.Service | undefined
  private readonly processes: Array<Process> = []
  private operations = 0
  private outage: { readonly fault: StoreFault; readonly until: number } | undefined
  /** A real store makes its caller wait, so other fibers get their turn even where nothing preempts. */
  private readonly turns: Chance | undefined
  private readonly fate: Fate
  private readonly world: Surroundings

  constructor(fate: Fate, world: Surroundings) {
    this.fate = fate
    this.world = world
    this.turns = fate.order === undefined ? undefined : new Chance(fate.order, 3)
  }

  /** The store with no faults. */
  get direct(): Store.Service {
    return this.memory ??= Effect.runSync(Store.makeMemory)
  }

  /** The store as one process sees it. `onFault` is called once a fault has changed the process's state. */
  connect(process: Process, onFault: () => void): Store.Service {
    const { world } = this
    const operate = <A>(verb: "read" | "write", operation: Operation<A>): Operation<A> =>
      Effect.suspend(() => {
        if (!process.isAlive || world.isOver()) return Effect.interrupt
        if (process.state === "Stalled") return Effect.delay(operation, Math.max(0, process.stalledUntil - world.now()))
        if (this.outage !== undefined && world.now() < this.outage.until) return spoil(this.outage.fault, operation)
        const fault = this.fate.operation(this.operations++, verb === "write")
        if (fault === undefined) {
          return this.turns !== undefined && this.turns.next() < 0.5
            ? Effect.tap(operation, Effect.yieldNow())
            : operation
        }
        if (fault._tag === "Store") {
          world.strike(fault, () => describeStore(fault, verb))
          if (fault.forMillis !== undefined) this.outage = { fault, until: world.now() + fault.forMillis }
          return spoil(fault, operation)
        }
        // A process that is being stopped is not replaced before it has ended.
        if (process.state === "Stopping" && (fault.how === "stall" || fault.how === "shutdown")) return operation
        world.strike(fault, () => describeProcess(fault, verb))
        process.state =
          ({ shutdown: "Stopping", stall: "Stalled", machine: "Lost", here: "Gone" } as const)[fault.how ?? "here"]
        process.stalledUntil = world.now() + (fault.forMillis ?? 0)
        onFault()
        return process.state === "Stopping" ? operation : operate(verb, operation)
      })
    const isGone = (name: string): boolean => ["Gone", "Stalled"].includes(this.processes[Number(name)]?.state ?? "")
    return {
      get: (address) => operate("read", this.direct.get(address)),
      list: (space, page) => operate("read", this.direct.list(space, page)),
      swap: (change) => operate("write", this.direct.swap(change)),
      closing: process.closing,
      presence: {
        self: String(this.processes.push(process) - 1),
        isGone: (name) => Effect.sync(() => process.state !== "Stalled" && isGone(name)),
        isStopping: () => process.state === "Stopping"
      }
    }
  }
}
