/** Faults as short words, for flags and files: `503`, `429:2s`, `cut`, `Overloaded`, `ok@1.5s`, `503*3`. */
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import { parseJson } from "../util/json.js"
import * as Fault from "./Fault.js"

const named = new Map<string, Fault.Fault>(Object.entries({
  "ok": Fault.ok,
  "reset": Fault.reset,
  "silence": Fault.silence,
  "stall": Fault.stall(),
  "cut": Fault.cut(),
  "close": Fault.close(),
  "keep-alive": Fault.keepAlive({ every: "1 second" }),
  "error-in-200": Fault.errorIn200("Overloaded"),
  "html": Fault.html,
  "empty": Fault.empty,
  "malformed": Fault.malformed,
  "truncated": Fault.truncated,
  "refusal": Fault.refusal,
  "bad-tool-call": Fault.badToolCall
}))

export const vocabulary = `a status, ${[...named.keys(), ...Fault.ErrorKind.literals].join(", ")}`

const maxFaults = 100_000
const syntax = /^([\w-]+)(?::(\d+(?:\.\d+)?)(ms|s)?)?(?:@(\d+(?:\.\d+)?)(ms|s)?)?(?:\*(\d{1,4}))?$/

const millis = (amount: string | undefined, unit: string | undefined): number | undefined =>
  amount === undefined ? undefined : Number(amount) * (unit === "ms" ? 1 : 1000)

const parseWord = (word: string): ReadonlyArray<Fault.Fault> => {
  const [, name = "", wait, waitUnit, delay, delayUnit, times = "1"] = syntax.exec(word) ?? []
  const retryAfter = millis(wait, waitUnit)
  const kind = Fault.ErrorKind.literals.find((literal) => literal.toLowerCase() === name.toLowerCase())
  const fault = /^[2-5]\d\d$/.test(name)
    ? Fault.status(Number(name), { retryAfter })
    : kind !== undefined
    ? Fault.error(kind, { retryAfter })
    : retryAfter === undefined
    ? named.get(name)
    : undefined
  if (fault === undefined) {
    throw new RangeError(`${JSON.stringify(word.slice(0, 40))} is not a fault. Use ${vocabulary}.`)
  }
  const delayMillis = millis(delay, delayUnit)
  return Fault.times(Number(times), delayMillis === undefined ? fault : Fault.delay(delayMillis, fault))
}

const parseList = (text: string): ReadonlyArray<Fault.Fault> => {
  const items = Either.getOrThrowWith(parseJson(text), (problem) => new RangeError(`The script ${problem}.`)) as Array<
    unknown
  >
  return items.flatMap((item, index) =>
    typeof item === "string" || typeof item === "number" ? parseWord(String(item)) : Either.getOrThrowWith(
      Schema.decodeUnknownEither(Fault.Fault, { onExcessProperty: "error" })(item),
      (error) => {
        const [issue] = ParseResult.ArrayFormatter.formatErrorSync(error)
        return new RangeError(
          `Step ${index + 1} of the script is not a fault: ${issue?.path.join(".")} ${issue?.message.slice(0, 200)}`
        )
      }
    )
  )
}

/** Reads words apart by commas or blanks, with `#` comments, or a JSON array of words and faults. Throws a RangeError. */
export const parseFaults = (written: string): ReadonlyArray<Fault.Fault> => {
  const text = written.trim()
  if (text.length > 1024 * 1024) throw new RangeError("A script may have 1 MiB at most.")
  const faults: Array<Fault.Fault> = []
  const batches = text.startsWith("[")
    ? [() => parseList(text)]
    : text.replace(/#[^\r\n]*/g, "").split(/[\s,]+/).filter(Boolean).map((word) => () => parseWord(word))
  for (const batch of batches) {
    for (const fault of batch()) {
      if (faults.push(fault) > maxFaults) throw new RangeError(`A script may have ${maxFaults} steps at most.`)
    }
  }
  if (faults.length === 0) throw new RangeError("The script has no steps.")
  return faults
}
