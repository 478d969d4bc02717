/** A tool's result or error, as the text that the model reads. */
import * as Cause from "effect/Cause"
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

/** Some vendors refuse an empty result. Throws for a value that is circular. */
export const render = (result: unknown): string => {
  const whole = (typeof result === "string" ? result : toJson(result)) || "Done."
  return whole.length <= maxResultChars
    ? whole
    : `${whole.slice(0, maxResultChars)}\n[The last ${whole.length - maxResultChars} characters were left out.]`
}

/** An error's message, or else its plain fields, with no key, header or stack. */
export const explain = (error: unknown): string => {
  const original = Cause.originalError(error)
  const cause = Cause.isUnknownException(original) ? at(original, "cause") ?? original : original
  const said = typeof cause === "string" ? cause : text(at(cause, "message"))
  const told = said || toJson(store(Cause.fail(cause), undefined).value) || "No reason was given"
  return scrub(told.slice(0, 2 * maxErrorChars)).slice(0, maxErrorChars)
}
