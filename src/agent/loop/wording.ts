/** A tool's result or error, as the text that the model reads. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { scrub } from "../../failure/redact.js"
import { store } from "../../recovery/runs/storedError.js"
import { at, text } from "../../util/read.js"

/** About 100,000 tokens. */
const maxResultChars = 400_000
const maxErrorChars = 2000

const toJson = (value: unknown): string | undefined =>
  JSON.stringify(value, (_, member: unknown) =>
    typeof member === "bigint"
      ? String(member)
      : /^\[object (?:Map|Set)]$/.test(Object.prototype.toString.call(member))
      ? [...member as Iterable<unknown>]
      : member)

const unwritable = "The call was made, but its result cannot be written as JSON."

const bounded = (whole: string): string =>
  whole.length <= maxResultChars
    ? whole
    : `${whole.slice(0, maxResultChars)}\n[The last ${whole.length - maxResultChars} characters were left out.]`

/** Some vendors refuse an empty result. It cannot fail, since the tool has had its effect and must not run again. */
export const render = (result: unknown): Effect.Effect<string> =>
  Either.match(Either.try(() => typeof result === "string" ? result : toJson(result)), {
    onRight: (whole) => Effect.succeed(bounded(whole || "Done.")),
    onLeft: () => Effect.as(Effect.logWarning("A tool's result is circular, or cannot be written as JSON."), unwritable)
  })

/** An error's message, or else its plain fields, with no key, header or stack. */
export const explain = (error: unknown): string => {
  const original = Cause.originalError(error)
  const cause = Cause.isUnknownException(original) ? at(original, "cause") ?? original : original
  const said = typeof cause === "string" ? cause : text(at(cause, "message"))
  const told = said || toJson(store(Cause.fail(cause), undefined).value) || "No reason was given"
  return scrub(told.slice(0, 2 * maxErrorChars)).slice(0, maxErrorChars)
}
