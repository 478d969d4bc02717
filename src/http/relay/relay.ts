/** Sends a caller's own request through the engine, and hands over the best response that there is. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { describe } from "../../failure/describe.js"
import type { Failure } from "../../failure/Failure.js"
import { giveUp, summarize } from "../../policy/engine/ending.js"
import { type CallResult, fallbackLoop } from "../../policy/engine/fallbackLoop.js"
import type { Target } from "../../policy/engine/target.js"
import { withFiber } from "../../runtime/fiber.js"
import type { Head, Source } from "../response.js"
import { Outlet } from "./Outlet.js"
import { type Kept, type Receiving, Reception } from "./Reception.js"

export interface Relayed<R> {
  readonly response: R
  readonly body: Uint8Array | Source
  /** Set if none of the body has been read, so that the response can be used as it is. */
  readonly isUnread?: boolean | undefined
  /** Set when the body may come from a later attempt than the headers. */
  readonly isEarly?: boolean | undefined
  /** What is wrong with the response, if retries ran out. */
  readonly failure?: Failure | undefined
}

export interface Call<R extends Head, A> extends Receiving<R> {
  readonly target: Omit<Target<unknown, Failure, never>, "run" | "phased">
  readonly deadlineMillis: number
  /** Whether an earlier attempt's response will do when the last attempt got none. */
  readonly takesEarlier: boolean
  /** Makes the caller's kind of response. */
  readonly present: (relayed: Relayed<R>) => A
}

const closed = (provider: string): Failure =>
  describe(
    {
      reason: "InvalidRequest",
      detail: "The response was closed by an earlier reader",
      advice: "Read a streamed body once."
    },
    { provider }
  )

const never = (): boolean => false

/**
 * Hands over the first good response, or else the last one, and fails only if there is none. The call goes on for as
 * long as it follows that response's body, so give it a fiber of its own. Closing the body interrupts that fiber.
 */
export const relay = <R extends Head, A>(
  call: Call<R, A>,
  handOver: (response: A) => void
): Effect.Effect<void, Failure> =>
  withFiber((fiber) => {
    const { deadlineMillis, present, target } = call
    const outlet: Outlet<R> = new Outlet(({ isEarly, pull, response }) => {
      const close = Effect.map(Fiber.interrupt(fiber), () => outlet.close())
      handOver(present({ response, body: { pull, close }, isEarly }))
    })
    const reception = new Reception(call, outlet, target.settings)

    /** `before` hears of the caller's response ahead of the caller. */
    const deliver = (kept: Kept<R>, before?: (response: A) => Effect.Effect<void>): Effect.Effect<void, Failure> => {
      const { body, failure, isUnread, sent: { response } } = kept
      const isWhole = !("pull" in body)
      if (outlet.isOpen) {
        return isWhole && outlet.accepts(response)
          ? Effect.sync(() => void outlet.write([body]))
          : Effect.fail(reception.mismatch())
      }
      const source = isWhole ? body : { pull: body.pull, close: Effect.sync(body.close) }
      const presented = present({ response, body: source, failure, isUnread })
      return Effect.map(before?.(presented) ?? Effect.void, () => {
        reception.giveAway(kept)
        handOver(presented)
      })
    }

    const conclude = (result: CallResult<Kept<R> | undefined, Failure>): Effect.Effect<void, Failure> => {
      if (result._tag === "Succeeded") return result.value === undefined ? Effect.void : deliver(result.value)
      const { delivered, failure } = result.chosen
      const { last } = reception
      return last === undefined || delivered || (last.failure !== failure && !call.takesEarlier)
        ? giveUp(result, Cause.fail(summarize(result)))
        : deliver(last, (response) => Effect.ignore(giveUp(result, Cause.fail(response))))
    }

    fiber.addObserver((exit) => {
      reception.closeSpare()
      if (!outlet.isOpen) return
      outlet.end(
        Exit.isInterrupted(exit) ? Exit.fail(closed(target.settings.name)) : exit as Exit.Exit<void, Failure>
      )
    })
    const tier = [{ ...target, phased: true, run: reception.attempt }]
    return Effect.flatMap(fallbackLoop([tier], { deadlineMillis, movesOn: never }), conclude)
  })

/** A body that is dropped unread would hold its socket, and its place in a bulkhead. */
export const dropped = new FinalizationRegistry<() => void>((close) => close())
