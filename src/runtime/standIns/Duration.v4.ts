import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"

const unit = /^(?:weeks|days|hours|minutes|(?:milli|micro|nano)?seconds)$/

/** `fromInput` reads `{ secs: 5 }` as zero, and has negative durations. Here neither is a duration. */
export const decodeUnknown = (input: unknown): Option.Option<Duration.Duration> => {
  const keys = Predicate.isObject(input) && !Duration.isDuration(input) ? Object.keys(input) : undefined
  return keys !== undefined && (keys.length === 0 || !keys.every((key) => unit.test(key)))
    ? Option.none()
    : Option.filter(Duration.fromInput(input as Duration.Input), (duration) => !Duration.isNegative(duration))
}
