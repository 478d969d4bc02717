/** Runs the attempts of one relayed call, and looks after the responses that outlive them. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { amend } from "../../failure/amend.js"
import * as Classify from "../../failure/Classify.js"
import { describe } from "../../failure/describe.js"
import type { Failure } from "../../failure/Failure.js"
import { tooLarge } from "../../failure/reply.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import { statedMillis } from "../../policy/engine/backoff.js"
import { timedOut } from "../../policy/engine/expiry.js"
import type { Settings } from "../../policy/engine/settings.js"
import { withTimers } from "../../runtime/Timers.js"
import { type Connection, maxErrorBytes, readBody } from "../exchange.js"
import type { Head, Pull } from "../response.js"
import { follow, holdMillis, type Watcher } from "./follow.js"
import type { Outlet, Rest } from "./Outlet.js"
import { peek } from "./peek.js"

/** How a response that is no error reaches the caller. */
export type Delivery =
  /** It is read whole first, so that any cut can be retried. `ifLonger` is what becomes of one past `maxBytes`. */
  | { readonly _tag: "Whole"; readonly maxBytes: number; readonly ifLonger: "Fail" | "Flow" }
  /** It flows from its first content. */
  | { readonly _tag: "Watched"; readonly watcher: Watcher }
  | {
    readonly _tag: "Flowing"
    /** Whether to wait a moment for its end, so that a cut in a short body can be retried. */
    readonly waitsForEnd: boolean
    /** Whether the attempt, with its timeouts and its permits, lasts until the body ends. */
    readonly isTimed: boolean
  }

export interface Receiving<R extends Head> {
  readonly send: (attempt: AttemptContext) => Effect.Effect<Connection<R>, Failure>
  readonly delivery: (response: R) => Delivery
  readonly classifying: Classify.Options
  /** How long to wait for an error's body. After that the error is judged by what has come. */
  readonly errorMillis: number
  /** Hears of each response that is a failure. */
  readonly onFailure?: ((kept: Kept<R> & { readonly failure: Failure }) => void) | undefined
}

/** A response that outlives its attempt, since the caller may get it. */
export interface Kept<R extends Head> {
  readonly sent: Connection<R>
  readonly body: Uint8Array | Rest
  /** Set if none of the body has been read. */
  readonly isUnread?: boolean
  readonly failure?: Failure
}

/** After a stream's final event, its body gets this long between pieces to end by itself. */
const lingerMillis = 1000

/** The wait that an error states has been running while its body stalled. */
const afterWaiting = (failure: Failure, millis: number): Failure => {
  const stated = statedMillis(failure)
  return stated === undefined ? failure : amend(failure, { retryAfter: Duration.millis(Math.max(1, stated - millis)) })
}

/** Undefined when the response has gone through the outlet. */
type Attempted<R extends Head> = Effect.Effect<Kept<R> | undefined, Failure>

export class Reception<R extends Head> {
  /** The latest failed response that the caller could be given. */
  last: Kept<R> | undefined
  /** The connections that their attempts leave open, and that the caller has not been given. */
  private readonly spare = new Set<Connection<R>>()
  private readonly call: Receiving<R>
  private readonly outlet: Outlet<R>
  private readonly settings: Settings<Failure>

  constructor(call: Receiving<R>, outlet: Outlet<R>, settings: Settings<Failure>) {
    this.call = call
    this.outlet = outlet
    this.settings = settings
  }

  readonly attempt = (attempt: AttemptContext): Attempted<R> =>
    Effect.flatMap(this.call.send(attempt), (sent) => {
      attempt.onEnd(() => this.spare.has(sent) || this.outlet.continues(sent) || sent.close())
      if (this.last !== undefined && this.spare.delete(this.last.sent)) {
        this.last.sent.close()
        this.last = undefined
      }
      if (sent.response.status >= 400) return this.receiveError(sent, attempt)
      return this.outlet.accepts(sent.response) ? this.receive(sent, attempt) : Effect.fail(this.mismatch())
    })

  /** Leaves a response for the caller to close. */
  giveAway({ sent }: Kept<R>): void {
    this.spare.delete(sent)
  }

  closeSpare(): void {
    for (const sent of this.spare) sent.close()
    this.spare.clear()
  }

  readonly mismatch = (): Failure =>
    describe(
      { reason: "BadGateway", detail: "The response does not fit the headers that an earlier attempt passed on" },
      this.call.classifying
    )

  private receiveError(sent: Connection<R>, attempt: AttemptContext): Attempted<R> {
    const { classifying, errorMillis } = this.call
    const { headers, status } = sent.response
    return withTimers((timers) => {
      const [headersAt, now] = [timers.now(), timers.wallNow()]
      return Effect.flatMap(peek(sent, attempt, errorMillis), ({ bytes, end }) => {
        const response = { status, headers, body: bytes.subarray(0, maxErrorBytes) }
        const judged = Option.getOrThrow(Classify.response(response, { ...classifying, now }))
        // A conflict is between requests, and says nothing about the server's health.
        attempt.excused ||= status === 409
        if (end !== "Open") return this.fail({ sent, body: end === "Whole" ? bytes : sent, failure: judged })
        if (!this.outlet.isOpen) this.spare.add(sent)
        return this.fail({ sent, body: this.restOf(sent), failure: afterWaiting(judged, timers.now() - headersAt) })
      })
    })
  }

  private receive(sent: Connection<R>, attempt: AttemptContext): Attempted<R> {
    const delivery = this.call.delivery(sent.response)
    switch (delivery._tag) {
      case "Whole":
        return Effect.flatMap(readBody(sent, attempt, delivery.maxBytes), ({ bytes, whole }): Attempted<R> => {
          if (whole) return Effect.succeed({ sent, body: bytes })
          if (delivery.ifLonger === "Fail") {
            return Effect.fail(tooLarge(this.call.classifying, sent.response.status, delivery.maxBytes))
          }
          const [start, rest] = [[bytes], sent.pull]
          sent.pull = Effect.suspend(() => start.length > 0 ? Effect.succeed(start.pop()) : rest)
          return this.follow(sent, attempt, undefined)
        })
      case "Watched":
        return this.follow(sent, attempt, delivery.watcher)
      case "Flowing": {
        const flow = (): Attempted<R> =>
          delivery.isTimed
            ? this.follow(sent, attempt, undefined)
            : Effect.sync(() => (this.spare.add(sent), { sent, body: sent, isUnread: !delivery.waitsForEnd }))
        return !delivery.waitsForEnd ? flow() : Effect.flatMap(
          peek(sent, attempt, holdMillis),
          ({ bytes, end }) =>
            end === "Whole"
              ? Effect.succeed({ sent, body: bytes })
              : end === "Open"
              ? flow()
              : this.fail({ sent, body: sent, failure: end })
        )
      }
    }
  }

  private follow(sent: Connection<R>, attempt: AttemptContext, watcher: Watcher | undefined): Attempted<R> {
    const { mismatch, outlet } = this
    return Effect.flatMap(follow(sent, attempt, { outlet, watcher, mismatch }), (followed): Attempted<R> => {
      switch (followed._tag) {
        case "Whole":
          return Effect.succeed({ sent, body: followed.bytes })
        case "Ended":
          return Effect.succeed(undefined)
        case "Finished":
          outlet.continueWith(sent, this.lingering(sent))
          return Effect.succeed(undefined)
        case "Faulty": {
          const { failure, held } = followed
          if (held === undefined) outlet.continueWith(sent, this.restOf(sent).pull)
          return this.fail({ sent, body: held ?? sent, failure })
        }
      }
    })
  }

  private fail(kept: Kept<R> & { readonly failure: Failure }): Attempted<R> {
    if (this.outlet.accepts(kept.sent.response)) this.last = kept
    this.call.onFailure?.(kept)
    return Effect.fail(kept.failure)
  }

  /** No attempt watches this body any more, so each read keeps the idle limit for itself. */
  private restOf(sent: Connection<R>): Rest {
    const { idle } = this.settings.timeouts
    const pull = Effect.timeoutFail(sent.pull, {
      duration: idle,
      onTimeout: () => timedOut(this.settings, "idle", idle)
    })
    return { pull: Effect.tapError(pull, () => Effect.sync(sent.close)), close: sent.close }
  }

  /** What follows a final event is passed on, but the answer is whole, so nothing can make the body fail. */
  private lingering(sent: Connection<R>): Pull<never> {
    return Effect.catchAll(Effect.timeout(sent.pull, lingerMillis), () => Effect.sync(() => void sent.close()))
  }
}
