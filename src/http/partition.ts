/** Decides which requests to one host share what is learned, so that a fault stays with its cause. */
import type { Failure } from "../failure/Failure.js"
import type { Dependency } from "../policy/build.js"
import type { Partition } from "../policy/engine/settings.js"
import { breakerFor, CircuitBreaker } from "../policy/guards/breaker/CircuitBreaker.js"
import { CooldownGuard } from "../policy/guards/cooldown.js"
import type { Guarding } from "../policy/options.js"
import { shortDigest } from "../util/digest.js"
import { keepRecent } from "../util/recent.js"
import type { ModelCall } from "../wire/modelCall.js"
import { type Field, isCredential } from "./secrets.js"

/** What tells one request from another. */
export interface Particulars {
  readonly method: string
  readonly url: string
  /** Its headers, and the parameters of its query. */
  readonly fields: ReadonlyArray<Field>
  /** Undefined if it has none. Null if it cannot be compared, as a stream or a form cannot. */
  readonly body: string | Uint8Array | null | undefined
  readonly modelCall: ModelCall | undefined
}

export type PartitionOf = (dependency: Dependency, request: Particulars) => Partition

const tenantName = /tenant|account|organi[sz]ation|project|workspace|customer|(?:team|org|user)[-_]?id/i

/** A signature changes from one request to the next, so it names no account. */
const namesAccount = (name: string): boolean => isCredential(name) ? !/signature/i.test(name) : tenantName.test(name)

/** An AWS signature starts with the id of its key. */
const stablePart = (value: string): string => /^AWS4-\S+ Credential=[^/]+/.exec(value)?.[0] ?? value

/** A digest of the key and the model. Undefined for a request that has neither. */
const keyOf = ({ fields, modelCall }: Particulars): string | undefined => {
  const account = fields.filter(([name]) => namesAccount(name)).map(([, value]) => stablePart(value))
  return account.length === 0 && modelCall?.model === undefined
    ? undefined
    : shortDigest([modelCall?.model ?? "", ...account])
}

/** The ordinary requests that are remembered, over all origins. */
const maxRequests = 1000

/** A longer body is not worth the time of a digest. */
const maxComparedLength = 4096

const fingerprintOf = ({ body = "", fields, method, url }: Particulars): string | undefined =>
  body === null || body.length > maxComparedLength
    ? undefined
    : shortDigest([method, url, typeof body === "string" ? body : body.join(), ...fields.flat()])

/** No request gets through to a host that takes no connection. Any other failure may be one route's own. */
const isUnreachable = ({ phase }: Failure): boolean => phase === "connect"

const isNoThrottle = ({ reason }: Failure): boolean => reason !== "RateLimited"

/** What one request meets holds for all that have its key and model. */
export const byKey: PartitionOf = ({ partitions }, request) => {
  const key = keyOf(request)
  return key === undefined ? partitions.main : partitions.get(key)
}

/**
 * A model's limits are by key and model. Another API's may be by route, session, user or anything in the body, and
 * nothing says which, so what one of its requests meets is held against that very request alone. A user who gives a
 * `breaker` has it count every failure of the host, and one who gives `adaptive` or `hold` has every request kept by its key.
 */
export const partitioner = (options: Guarding): PartitionOf => {
  const recent = new Map<string, Partition>()
  const isHosts = options.breaker ? isNoThrottle : isUnreachable

  const make = (dependency: Dependency, id: string | undefined): Partition => {
    const { breaker, hold, name } = dependency
    const breakers = breaker === undefined ? [] : [
      breakerFor(breaker, isHosts),
      breakerFor(new CircuitBreaker({}, { name, profile: "Adaptive", partition: id }), (failure) => !isHosts(failure))
    ]
    return {
      id,
      guards: [...breakers, ...hold === undefined ? [] : [new CooldownGuard()], ...dependency.partitions.common]
    }
  }

  return (dependency, request) => {
    if (request.modelCall !== undefined || options.adaptive || options.hold) return byKey(dependency, request)
    const fingerprint = fingerprintOf(request)
    return fingerprint === undefined
      ? make(dependency, keyOf(request))
      : keepRecent(recent, fingerprint, recent.get(fingerprint) ?? make(dependency, keyOf(request)), maxRequests)
  }
}
