/**
 * Checks options once, when a thing is built. Each check throws a RangeError that names the option and its range,
 * which the constructors turn into a defect.
 */
import * as Duration from "effect/Duration"
import * as Inspectable from "effect/Inspectable"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"

export const reject = (option: string, range: string, value: unknown): never => {
  const shown = typeof value === "number" ? String(value) : Inspectable.stringifyCircular(value) ?? typeof value
  throw new RangeError(`${option} must be ${range}, got ${shown.slice(0, 80)}`)
}

export const integer = (option: string, value: number, least: number = 1): number =>
  Number.isSafeInteger(value) && value >= least ? value : reject(option, `an integer of at least ${least}`, value)

export const between = (option: string, value: number, least: number, most: number): number =>
  typeof value === "number" && value >= least && value <= most
    ? value
    : reject(option, `a number from ${least} to ${most}`, value)

export const oneOf = <const A extends string>(option: string, value: A, choices: ReadonlyArray<A>): A =>
  choices.includes(value) ? value : reject(option, `one of ${choices.map((choice) => `"${choice}"`).join(", ")}`, value)

export const text = (option: string, value: string): string =>
  typeof value === "string" && value.trim() !== "" ? value : reject(option, "a string that is not blank", value)

/** `Duration` reads NaN and negative amounts as zero, which would hide the mistake. */
const toMillis = (value: Duration.DurationInput): number =>
  typeof value === "number"
    ? value
    : typeof value === "string" && value.startsWith("-")
    ? NaN
    : Option.match(Duration.decodeUnknown(value), { onNone: () => NaN, onSome: Duration.toMillis })

/** A wait in milliseconds: finite, and zero or more. */
export const delay = (option: string, value: Duration.DurationInput): number => {
  const millis = toMillis(value)
  return millis >= 0 && millis < Infinity ? millis : reject(option, `a finite duration, such as "200 millis"`, value)
}

/** A limit in milliseconds: above zero, and Infinity for none. */
export const limit = (option: string, value: Duration.DurationInput): number => {
  const millis = toMillis(value)
  return millis > 0 ? millis : reject(option, `a duration above zero, such as "30 seconds"`, value)
}

/** What is left of a deadline, in milliseconds. It may have run out while it was worked out or passed on. */
export const timeLeft = (option: string, value: Duration.DurationInput): number => {
  const millis = toMillis(value)
  return Number.isNaN(millis) ? reject(option, `a duration, such as "30 seconds"`, value) : Math.max(0, millis)
}

/** Catches a misspelt option, which the compiler misses in JavaScript and in spread objects. */
export const known = <A extends object>(path: string, options: A, names: ReadonlyArray<keyof A & string>): A => {
  if (!Predicate.isRecord(options)) return reject(path, "an object", options)
  const stray = Object.keys(options).find((key) => !(names as ReadonlyArray<string>).includes(key))
  if (stray === undefined) return options
  throw new RangeError(`${path} has no option ${JSON.stringify(stray)}; it takes ${names.join(", ")}`)
}

export const optionalFunction = <F>(option: string, value: F): F =>
  value === undefined || typeof value === "function" ? value : reject(option, "a function", value)
