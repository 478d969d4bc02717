/** One call's way in to one provider: the key that it uses, and the guards that belong to that key and model. */
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import type { Failure } from "../../failure/Failure.js"
import type { Dependency } from "../../policy/build.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import type { Partition } from "../../policy/engine/settings.js"
import type { KeyedPartition } from "../../policy/Partitions.js"
import { monotonicNow } from "../../runtime/Timers.js"
import { shortDigest } from "../../util/digest.js"
import { keepRecent } from "../../util/recent.js"
import type { Credential, Key } from "../providers/apiKey.js"
import type { Chosen } from "./callOptions.js"

/** A provider in its chain, as far as access to it goes. */
export interface Account {
  readonly settings: Dependency
  readonly model: string
  readonly credential: Credential | undefined
  /** The partition that each tenant last used with each model, for pools and for health. */
  readonly lastUsed: Map<string, string>
  /** The last few keys that were read, by their partition. A provider may echo one that a call no longer uses. */
  readonly recentKeys: Map<string, Redacted.Redacted>
}

const maxTenants = 10_000
const maxRecentKeys = 8

/** A key that was read longer ago than this, before a wait in a queue, is read again. */
const freshMillis = 5000

/** An attempt with no key sends nothing, so no guard hears of it. */
const noGuards: Partition = { id: undefined, guards: [] }

export const partitionId = (key: string | undefined, model: string, secrets: ReadonlyArray<string> = []): string =>
  shortDigest([key ?? "", model, ...secrets])

/** The partition that a tenant's next call is expected to use. */
export const expectedPartition = (account: Account, tenant: string | undefined, model: string): KeyedPartition => {
  const { lastUsed, settings: { partitions } } = account
  const id = lastUsed.size === 0 ? undefined : lastUsed.get(JSON.stringify([tenant, model]))
  return (id === undefined ? undefined : partitions.peek(id)) ?? partitions.main
}

export class Access {
  readonly partition: Partition
  /** Undefined where the key is fixed. */
  readonly findPartition: Effect.Effect<Partition> | undefined
  readonly model: string
  private reading: { readonly key: Either.Either<Key, Failure>; readonly at: number; isUsed: boolean } | undefined
  private readonly usedKeys = new Set<string>()
  private wasRenewed = false
  private readonly account: Account
  private readonly tenant: string | undefined
  private readonly chosen: Chosen

  constructor(account: Account, tenant: string | undefined, chosen: Chosen) {
    const { credential, model, settings: { partitions } } = account
    this.account = account
    this.tenant = tenant
    this.chosen = chosen
    this.model = chosen.model ?? model
    if (credential?._tag === "Varying") {
      this.partition = expectedPartition(account, tenant, this.model)
      this.findPartition = Effect.map(
        Effect.suspend(() => this.reading?.isUsed === false ? Effect.succeed(this.reading.key) : this.read()),
        Either.match({ onLeft: () => noGuards, onRight: ({ text }) => this.partitionFor(text) })
      )
    } else {
      const isUsual = credential === undefined || (this.model === model && chosen.secrets.length === 0)
      this.partition = isUsual ? partitions.main : this.partitionFor(credential.key)
    }
  }

  /** Every key that an error of this call must not show. */
  get secrets(): ReadonlyArray<string> {
    const { account: { recentKeys }, chosen, usedKeys } = this
    return usedKeys.size === 0
      ? chosen.secrets
      : [...chosen.secrets, ...usedKeys, ...Array.from(recentKeys.values(), Redacted.value)]
  }

  /** Runs `send` with the attempt's key, or with undefined where the key is fixed. */
  withKey<A, R>(
    attempt: AttemptContext,
    send: (key: string | undefined) => Effect.Effect<A, Failure, R>
  ): Effect.Effect<A, Failure, R> {
    const { reading } = this
    if (reading === undefined) return send(undefined)
    attempt.expect("firstByte")
    return Effect.flatMap(
      attempt.startedAt - reading.at > freshMillis ? this.read() : Effect.succeed(reading.key),
      (key) => {
        this.reading!.isUsed = true
        attempt.excused = Either.isLeft(key)
        if (Either.isLeft(key)) return Effect.fail(key.left)
        this.usedKeys.add(key.right.text)
        return send(key.right.text)
      }
    )
  }

  /** After a 401, reads the key again, once. Yields whether there is a new one to try. */
  renew({ reason, status }: Failure, { canRetry }: { readonly canRetry: boolean }): Effect.Effect<boolean> {
    const old = this.reading && Either.getOrUndefined(this.reading.key)
    if (old === undefined || reason !== "Auth" || status === undefined || this.wasRenewed) return Effect.succeed(false)
    this.wasRenewed = true
    old.onRejected?.()
    if (!canRetry) return Effect.succeed(false)
    return Effect.map(
      this.read(),
      (key) => Either.isLeft(key) ? key.left._tag === "Transient" : key.right.text !== old.text
    )
  }

  private read(): Effect.Effect<Either.Either<Key, Failure>> {
    const { account: { credential, settings }, model, tenant } = this
    const { read } = credential as Extract<Credential, { _tag: "Varying" }>
    return Effect.zipWith(Effect.either(read({ tenant, provider: settings.name, model })), monotonicNow, (key, at) => {
      this.reading = { key, at, isUsed: false }
      return key
    })
  }

  private partitionFor(key: string | undefined): Partition {
    const { account: { credential, lastUsed, recentKeys, settings }, chosen, model, tenant } = this
    const id = partitionId(key, model, chosen.secrets)
    keepRecent(lastUsed, JSON.stringify([tenant, model]), id, maxTenants)
    if (credential?._tag === "Varying") keepRecent(recentKeys, id, Redacted.make(key!), maxRecentKeys)
    return settings.partitions.get(id)
  }
}
