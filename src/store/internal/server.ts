/** What the stores on a server share. */
import * as Effect from "effect/Effect"
import * as Classify from "../../failure/Classify.js"
import { scrub } from "../../failure/redact.js"
import { abandonable } from "../../runtime/daemon.js"
import { driverError } from "../../runtime/pg.js"
import { withTimers } from "../../runtime/Timers.js"
import * as check from "../../util/check.js"
import { at, text } from "../../util/read.js"
import { seconds } from "../../util/words.js"
import { StoreError } from "../Store.js"

/** A frozen server answers nothing, and a run must fail and not hang. */
const timeoutMillis = 10_000

/** A misspelt option would put the records in another place, unseen. */
export const namespaceOf = <Options extends { readonly namespace?: string | undefined }>(
  options: Options,
  names: ReadonlyArray<keyof Options & string>
): string => {
  const { namespace = "effect_resilience" } = check.known("The store", options, names)
  return /^[a-z_][a-z0-9_]{0,62}$/.test(namespace)
    ? namespace
    : check.reject("namespace", "1 to 63 of a-z, 0-9 and _, not starting with a digit", namespace)
}

/** Copies out only the driver's words, since its error holds the connection's settings and the record. */
const explain = (server: string, full: RegExp, error: unknown): StoreError => {
  const inner = driverError(error) ?? error
  const said = scrub(text(at(inner, "message")) ?? text(at(inner, "code")) ?? "no reason was given").slice(0, 300)
  return new StoreError({
    reason: full.test(said) ? "Full" : "Unavailable",
    retryable: Classify.error(inner)._tag === "Transient",
    message: `Could not use the ${server} store: ${said}.`
  })
}

/**
 * One operation on a server. A write that was begun is seen through, so that its caller knows what became of it.
 * `onSilence` is called if no answer comes, and should close the connection.
 */
export const attempt =
  (server: string, full: RegExp) =>
  <A>(operation: Effect.Effect<A, unknown>, onSilence?: () => void): Effect.Effect<A, StoreError> =>
    Effect.uninterruptible(
      withTimers((timers) =>
        abandonable(Effect.mapError(operation, (error) => explain(server, full, error)), (abandon) => {
          const giveUp = (): void => {
            const message = `The ${server} store gave no answer in ${seconds(timeoutMillis)}.`
            abandon(new StoreError({ reason: "Unavailable", message }))
            onSilence?.()
          }
          // After a blocked event loop, the answer may be waiting to be read.
          let cancel = timers.alarm(timeoutMillis, () => cancel = timers.afterInput(0, giveUp))
          return () => cancel()
        })
      )
    )
