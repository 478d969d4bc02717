import type { Request } from "../engine/guard.js"

/** A request's place with a guard that has a queue. */
export interface Waiter {
  readonly request: Request
  /** Smaller is older. */
  readonly order: number
  /** `Evicted`: it lost its place in a full queue to a tenant with fewer waiting. */
  state: "Idle" | "Queued" | "Granted" | "Evicted"
}

/** The index at which `order` stands, or would. */
const search = (waiters: ReadonlyArray<Waiter>, order: number): number => {
  let [low, high] = [0, waiters.length]
  while (low < high) {
    const middle = (low + high) >> 1
    if (waiters[middle]!.order < order) low = middle + 1
    else high = middle
  }
  return low
}

/** Calls that name no tenant take turns by their key and model. */
const tenantOf = ({ partition, tenant }: Request): string | undefined => tenant ?? partition

/** A bounded queue that serves tenants in turn, so that one with many calls waiting cannot starve another. */
export class FairQueue<W extends Waiter> {
  size = 0
  /** The tenant whose turn is next comes first. */
  private readonly tenants = new Map<string | undefined, Array<W>>()
  private timekeeper: W | undefined
  private readonly capacity: number

  constructor(capacity: number) {
    this.capacity = capacity
  }

  /** The waiters of the tenant whose turn it is, the oldest first. */
  get turn(): ReadonlyArray<W> {
    return this.tenants.values().next().value ?? []
  }

  /** About how many waiters would be served before a new one of this request's tenant. */
  aheadOf(request: Request): number {
    const own = this.tenants.get(tenantOf(request))?.length ?? 0
    const others = this.tenants.size - (own === 0 ? 0 : 1)
    return Math.min(this.size, own + others * (own + 1))
  }

  /** Returns the waiter that has no place in a full queue: this one, or the newest of a tenant with more waiting. */
  add(waiter: W): W | undefined {
    const tenant = tenantOf(waiter.request)
    const own = this.tenants.get(tenant) ?? []
    let evicted: W | undefined
    if (this.size >= this.capacity) {
      let longest = own
      for (const waiters of this.tenants.values()) if (waiters.length > longest.length) longest = waiters
      evicted = longest.length > own.length + 1 ? longest.at(-1)! : waiter
      this.remove(evicted)
      evicted.state = "Evicted"
      if (evicted === waiter) return waiter
      evicted.request.wake()
    }
    own.splice(search(own, waiter.order), 0, waiter)
    this.tenants.set(tenant, own)
    this.size++
    waiter.state = "Queued"
    return evicted
  }

  remove(waiter: W): void {
    if (waiter.state !== "Queued") return
    const tenant = tenantOf(waiter.request)
    const own = this.tenants.get(tenant)!
    own.splice(own.indexOf(waiter, search(own, waiter.order)), 1)
    if (own.length === 0) this.tenants.delete(tenant)
    this.size--
    waiter.state = "Idle"
    if (this.timekeeper !== waiter) return
    const { turn } = this
    this.timekeeper = turn[turn.length >> 1]
    this.wakeTimekeeper()
  }

  /** Serves a waiter, and sends its tenant to the back. */
  grant(waiter: W): void {
    const tenant = tenantOf(waiter.request)
    this.remove(waiter)
    const own = this.tenants.get(tenant)
    if (own !== undefined && this.tenants.delete(tenant)) this.tenants.set(tenant, own)
    waiter.state = "Granted"
    waiter.request.wake()
  }

  /** Guards have no timers, so one waiter sleeps only until the queue can next move, on behalf of all. */
  keepsTime(waiter: W): boolean {
    return (this.timekeeper ??= waiter) === waiter
  }

  wakeTimekeeper(): void {
    this.timekeeper?.request.wake()
  }
}
