/** Things that must hold of every simulated run, judged from what the outside world saw. */
import * as Arr from "effect/Array"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { secretsOf } from "../http/secrets.js"
import * as DeadLetters from "../recovery/DeadLetters.js"
import * as Run from "../recovery/Run.js"
import type { Store } from "../store/Store.js"
import * as check from "../util/check.js"
import { at, list } from "../util/read.js"
import { seconds } from "../util/words.js"
import * as Fault from "./Fault.js"
import { spillover, starvation } from "./internal/fairness.js"
import type { History, Sent } from "./internal/World.js"
import { apiOf, type Request } from "./request.js"

export type { Call } from "./internal/crowd.js"
export type { History, Sent } from "./internal/World.js"

/**
 * A named property. `verify` yields what is wrong, or undefined, and may read the run's Store.
 *
 * @since 0.1.0
 * @category models
 */
export interface Check {
  readonly name: string
  readonly verify: (history: History) => Effect.Effect<string | undefined, never, Store>
}

/**
 * Makes a check from a function that returns what is wrong, or undefined.
 *
 * @since 0.1.0
 * @category constructors
 */
export const make = (name: string, verify: (history: History) => string | undefined): Check => ({
  name,
  verify: (history) => Effect.sync(() => verify(history))
})

/**
 * Says which requests are attempts of the same call, by giving them the same key.
 *
 * @since 0.1.0
 * @category models
 */
export type CallKey = (request: Request) => string

/** A model call is known by the first paragraph of its last question, since a repair adds to that. */
const defaultKey: CallKey = (request) => {
  if (apiOf(request) === "other") return JSON.stringify([request.method, request.url, request.body])
  const turns = list(at(request.body, "messages") ?? at(request.body, "input")).filter((turn) =>
    at(turn, "role") !== "system"
  )
  const texts = turns.map((turn) => at(turn, "content", 0, "text") ?? at(turn, "content"))
  const questions = texts.filter((text, index) =>
    at(turns[index], "role") !== "assistant" && !String(text).startsWith("Your last reply was rejected")
  )
  return JSON.stringify(questions.map((text) => typeof text === "string" ? text.split("\n\n")[0] : text))
}

const groupBy = (requests: ReadonlyArray<Sent>, key: (request: Sent) => string): Array<Array<Sent>> =>
  Object.values(Arr.groupBy(requests, key))

const answeredAt = ({ at: sentAt, fault }: Sent): number => sentAt + (fault.delayMillis ?? 0)

/** Whether a hedge's twin was answered before `next` was sent, which makes `next` the start of another call. */
const wasSettled = (group: ReadonlyArray<Sent>, failed: Sent, next: Sent): boolean =>
  group.some((twin) => {
    const { endedAt = Infinity, fault } = twin
    return fault._tag === "Reply" && endedAt >= answeredAt(twin) && twin.at < failed.at &&
      endedAt >= failed.at && endedAt <= next.at
  })

/** Each request beside the next attempt of its call on the same host, by the same process. */
const retries = ({ requests }: History, key: CallKey): Array<readonly [Sent, Sent]> =>
  groupBy(requests, (request) => `${request.restarts} ${request.host} ${key(request)}`).flatMap((group) =>
    group.slice(1).map((next, index) => [group[index]!, next] as const).filter(([failed, next]) =>
      !wasSettled(group, failed, next)
    )
  )

/** Whether `next` was sent by one who had the answer. One who left before it, or as it came, was never told. */
const wasTold = (failed: Sent, next: Sent): boolean => {
  const { cancelled, endedAt = Infinity, fault } = failed
  const toldAt = answeredAt(failed)
  return (cancelled ? endedAt > toldAt : endedAt >= toldAt) && next.at >= toldAt + (fault.delayMillis ? 1 : 0)
}

/**
 * No key goes to a foreign host. A key belongs to the host given for it in `homes`, or else to the first that got it.
 *
 * @since 0.1.0
 * @category checks
 */
export const keysStayHome = (homes: Readonly<Record<string, string>> = {}): Check =>
  make("keys stay home", ({ requests }) => {
    const home = new Map(Object.entries(homes).map(([host, key]) => [key, host]))
    for (const request of requests) {
      const own = secretsOf(request)
      for (const key of own) if (!home.has(key)) home.set(key, request.host)
      const sent = JSON.stringify([request.url, request.headers, request.body])
      const [, owner] =
        [...home].find(([key, host]) =>
          host !== request.host && (own.includes(key) || (key.length >= 8 && sent.includes(key)))
        ) ?? []
      if (owner !== undefined) return `the key of ${owner} was sent to ${request.host}.`
    }
    return undefined
  })

/**
 * No call makes more than `limit` requests, on all hosts together. Calls must differ in their prompt or body.
 *
 * @since 0.1.0
 * @category checks
 */
export const requestsPerCall = (limit: number, key: CallKey = defaultKey): Check =>
  make("requests per call", ({ requests }) => {
    const over = groupBy(requests, (request) => `${request.restarts} ${key(request)}`).find((group) =>
      group.length > limit
    )
    return over && `one call made ${over.length} requests, and the limit is ${limit}.`
  })

/**
 * No call is tried again on a host before the wait that the host stated is over.
 *
 * @since 0.1.0
 * @category checks
 */
export const statedWaitsKept = (key: CallKey = defaultKey): Check =>
  make("stated waits are kept", (history) => {
    for (const [failed, next] of retries(history, key)) {
      const asked = "retryAfterMillis" in failed.fault ? failed.fault.retryAfterMillis ?? 0 : 0
      const toldAt = answeredAt(failed)
      if (wasTold(failed, next) && next.at < toldAt + asked) {
        return `${failed.host} asked for ${seconds(asked)}, and was tried again after ${seconds(next.at - toldAt)}.`
      }
    }
    return undefined
  })

const isPermanent = (fault: Fault.Fault): boolean =>
  fault._tag === "Status"
    ? [400, 401, 403, 404].includes(fault.status)
    : fault._tag === "Error" && !["RateLimited", "Overloaded", "ServerError"].includes(fault.kind)

/** Whether a key was refused, and the next request has another. */
const hasNewKey = (failed: Sent, next: Sent): boolean => {
  const { fault } = failed
  const wasRefused = fault._tag === "Status" ? fault.status === 401 : fault._tag === "Error" && fault.kind === "Auth"
  return wasRefused && secretsOf(next).some((key) => !secretsOf(failed).includes(key))
}

/**
 * No request is sent again, unchanged, after an error that cannot pass. After a 401, a new token is a change.
 *
 * @since 0.1.0
 * @category checks
 */
export const noPermanentRetry = (): Check =>
  make("permanent errors are not retried", (history) => {
    const [first] = retries(history, ({ body, method, url }) => JSON.stringify([method, url, body])).find(
      ([failed, next]) => isPermanent(failed.fault) && wasTold(failed, next) && !hasNewKey(failed, next)
    ) ?? []
    return first && `${first.host} answered ${Fault.describe(first.fault)}, and got the same request again.`
  })

/** Whether the server acted on it. One that answers with an error did not, and one that never answers may have. */
const tookEffect = ({ fault }: Sent): boolean =>
  fault._tag === "Connection"
    ? fault.how !== "refuse" && fault.how !== "unreachable"
    : fault._tag === "Status"
    ? fault.status < 300
    : fault._tag !== "Error" && fault._tag !== "ErrorIn200"

const changesSomething = (request: Request): boolean =>
  ["POST", "PATCH"].includes(request.method) && apiOf(request) === "other"

/**
 * Nothing is done twice: no `Simulation.sideEffect` of one name, and no equal request without the same idempotency key.
 * `matches` picks the requests that count. Default: POST and PATCH, to anything but a model.
 *
 * @since 0.1.0
 * @category checks
 */
export const noSideEffectTwice = (matches: (request: Request) => boolean = changesSomething): Check =>
  make("no side effect twice", ({ requests, sideEffects }) => {
    const twice = sideEffects.find((name, index) => sideEffects.indexOf(name) < index)
    if (twice !== undefined) return `"${twice}" happened twice.`
    const done = groupBy(
      requests.filter((request) => matches(request) && tookEffect(request)),
      ({ body, method, url }) => JSON.stringify([method, url, body])
    )
    const [first] =
      done.find((group) =>
        new Set(group.map(({ headers }, index) => headers["idempotency-key"] ?? headers["x-idempotency-key"] ?? index))
          .size > 1
      ) ?? []
    return first && `${first.method} ${first.host}${new URL(first.url).pathname} took effect twice.`
  })

/**
 * Every run has finished or has a dead letter, and so has each of `runIds`. The dead letters are swept first, as a
 * worker would, since a run whose process died gets its letter from the sweep.
 *
 * @since 0.1.0
 * @category checks
 */
export const everyTaskEnds = (runIds: ReadonlyArray<string> = []): Check => ({
  name: "every task ends",
  verify: () =>
    Effect.gen(function*() {
      yield* Effect.delay(DeadLetters.sweep(), "1 hour")
      const runs = yield* Run.list
      const letters = new Set((yield* DeadLetters.list({ limit: Infinity })).map(({ payload }) => at(payload, "runId")))
      const ended = new Set(
        runs.filter(({ runId, status }) => status === "Finished" || letters.has(runId)).map(({ runId }) => runId)
      )
      const lost = [...runs.map(({ runId }) => runId), ...runIds].find((runId) => !ended.has(runId))
      return lost && `run ${JSON.stringify(lost)} has neither a result nor a dead letter.`
    }).pipe(Effect.orDie)
})

/**
 * No member of a `Simulation.crowd` is kept from sending for longer than `limit` after three later ones of the same
 * tenant were answered. A wait that a server stated to it does not count. Default: 1 minute.
 *
 * @since 0.2.0
 * @category checks
 */
export const noStarvation = (limit: Duration.DurationInput = "1 minute"): Check => {
  const limitMillis = check.delay("limit", limit)
  return make("no starvation", (history) => starvation(history, limitMillis))
}

/**
 * In a run whose faults were all aimed at tenants, every member of a `Simulation.crowd` who belongs to another tenant
 * is answered. List `tenant` among the search's `faults`.
 *
 * @since 0.2.0
 * @category checks
 */
export const tenantsAreIsolated = (): Check => make("tenants are isolated", spillover)
