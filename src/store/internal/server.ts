/** What the stores on a server share. */
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { scrub } from "../../failure/redact.js"
import * as check from "../../util/check.js"
import { at, text } from "../../util/read.js"
import { StoreError } from "../Store.js"

/** A frozen server answers nothing, and a run must fail and not hang. */
const patience = "10 seconds"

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
export const attempt =
  (server: string, full: RegExp) => <A>(operation: Effect.Effect<A, unknown>): Effect.Effect<A, StoreError> =>
    operation.pipe(
      Effect.mapError((error) => {
        const inner = at(error, "cause") ?? error
        const said = scrub(text(at(inner, "message")) ?? text(at(inner, "code")) ?? "no reason was given").slice(0, 300)
        return new StoreError({
          reason: full.test(said) ? "Full" : "Unavailable",
          message: `Could not use the ${server} store: ${said}.`
        })
      }),
      Effect.disconnect,
      Effect.timeoutFail({
        duration: patience,
        onTimeout: () =>
          new StoreError({ reason: "Unavailable", message: `The ${server} store gave no answer in ${patience}.` })
      }),
      Effect.interruptible,
      // A write that was begun is seen through, so that its caller knows what became of it.
      Effect.forkDaemon,
      Effect.flatMap(Fiber.join),
      Effect.uninterruptible
    )
