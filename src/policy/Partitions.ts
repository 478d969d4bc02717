/** Puts a dependency's guards in order, and keeps apart those that learn about one key and model. */
import type { Failure } from "../failure/Failure.js"
import { keepRecent } from "../util/recent.js"
import type { Guard, Request } from "./engine/guard.js"
import type { Partition } from "./engine/settings.js"
import { AccountGuard } from "./guards/account.js"
import { ConcurrencyLimit } from "./guards/adaptive/ConcurrencyLimit.js"
import type { QueueBounds } from "./guards/adaptive/options.js"
import { Quota } from "./guards/adaptive/Quota.js"
import { breakerFor, CircuitBreaker } from "./guards/breaker/CircuitBreaker.js"
import { CooldownGuard } from "./guards/cooldown.js"

/** The guards that all keys and models share. */
export interface Shared {
  readonly name: string
  readonly holds: boolean
  readonly breaker: CircuitBreaker | undefined
  readonly adaptive: QueueBounds | undefined
  /** Whether to remember a refused key, for pools and for health. */
  readonly tracksAccounts: boolean
  /** Those that come after the adaptive ones. */
  readonly others: ReadonlyArray<Guard>
}

/** A partition, with what its health is read from. */
export interface KeyedPartition extends Partition {
  readonly limits: ReadonlyArray<ConcurrencyLimit>
  readonly quota: Quota | undefined
}

/** The partitions kept for one dependency. The one used longest ago is forgotten first. */
const maxPartitions = 10_000

/** How long overload is taken for the host's, after it has hit a second key or model. */
const sharedOverloadMillis = 30_000

const isThrottle = ({ reason }: Failure): boolean => reason === "RateLimited"

export class Partitions {
  /** For the key and the model that the dependency was configured with. */
  readonly main: KeyedPartition
  private readonly keyed = new Map<string, KeyedPartition>()
  private readonly shared: Shared
  private readonly hostLimit: ConcurrencyLimit | undefined
  private lastOverload: { readonly partition: string | undefined; readonly at: number } | undefined
  private hostOverloadedUntil = -Infinity

  constructor(shared: Shared, mainId: string | undefined) {
    this.shared = shared
    this.hostLimit = shared.adaptive &&
      new ConcurrencyLimit(shared.adaptive, (failure, request, now) => this.isHosts(failure, request, now))
    this.main = this.make(mainId, shared.breaker === undefined ? [] : [shared.breaker])
  }

  /** The guards that every key has in common, apart from the breaker and the learned limit. */
  get common(): ReadonlyArray<Guard> {
    return this.shared.others
  }

  /** The partition for a digest of a key and a model. */
  get(id: string): KeyedPartition {
    if (id === this.main.id) return this.main
    return keepRecent(this.keyed, id, this.keyed.get(id) ?? this.make(id, this.breakersFor(id)), maxPartitions)
  }

  /** Undefined for one that is not known. It makes none. */
  peek(id: string): KeyedPartition | undefined {
    return id === this.main.id ? this.main : this.keyed.get(id)
  }

  /** An outage is learned once for all keys. Throttling is one key's own. */
  private breakersFor(partition: string): ReadonlyArray<Guard> {
    const { breaker, name } = this.shared
    return breaker === undefined ? [] : [
      breakerFor(breaker, (failure) => !isThrottle(failure)),
      breakerFor(new CircuitBreaker({}, { name, profile: "Adaptive", partition }), isThrottle)
    ]
  }

  /** Overload is held against the one key and model that met it, until it has hit another too. */
  private isHosts(failure: Failure, { partition }: Request, now: number): boolean {
    if (isThrottle(failure)) return false
    const last = this.lastOverload
    if (last !== undefined && last.partition !== partition && now - last.at < sharedOverloadMillis) {
      this.hostOverloadedUntil = now + sharedOverloadMillis
    }
    this.lastOverload = { partition, at: now }
    return now < this.hostOverloadedUntil
  }

  private make(id: string | undefined, breakers: ReadonlyArray<Guard>): KeyedPartition {
    const { adaptive, holds, others, tracksAccounts } = this.shared
    const quota = adaptive && new Quota(adaptive)
    let refusedAt = -Infinity
    const isOwn = (failure: Failure, request: Request, now: number): boolean => {
      if (!isThrottle(failure)) refusedAt = now
      return !quota?.explains(request) && !this.isHosts(failure, request, now)
    }
    const own = adaptive && new ConcurrencyLimit(adaptive, isOwn)
    // A key and model that the host has not refused lately is not held to the limit that others have met.
    const host: Guard | undefined = own && {
      acquire: (request, now) =>
        own.capacity.sent > 0 && now - refusedAt > sharedOverloadMillis
          ? undefined
          : this.hostLimit!.acquire(request, now)
    }
    const limits = own === undefined ? [] : [own, this.hostLimit!]
    const guards: Array<Guard | undefined> = [
      ...breakers,
      holds ? new CooldownGuard() : undefined,
      tracksAccounts ? new AccountGuard() : undefined,
      quota,
      own,
      host,
      ...others
    ]
    return { id, guards: guards.filter((guard) => guard !== undefined), limits, quota }
  }
}
