/** A Cause of Effect 4 is a flat list of reasons. */
import * as Cause from "effect/Cause"
import * as Option from "effect/Option"

export const failures = <E>(self: Cause.Cause<E>): Array<E> =>
  self.reasons.filter(Cause.isFailReason).map((reason) => reason.error)

export const defects = (self: Cause.Cause<unknown>): Array<unknown> =>
  self.reasons.filter(Cause.isDieReason).map((reason) => reason.defect)

export const dieOption = (self: Cause.Cause<unknown>): Option.Option<unknown> => Option.fromIterable(defects(self))

export const isEmpty = (self: Cause.Cause<unknown>): boolean => self.reasons.length === 0

/** Unlike `hasInterruptsOnly`, it is true of an empty Cause. */
export const isInterruptedOnly = (self: Cause.Cause<unknown>): boolean => self.reasons.every(Cause.isInterruptReason)

/** A list does not say whether its reasons came together or in turn. */
export const isParallelType = (self: Cause.Cause<unknown>): boolean => self.reasons.length > 1

export const stripFailures = (self: Cause.Cause<unknown>): Cause.Cause<never> =>
  Cause.fromReasons(self.reasons.filter((reason): reason is Cause.Reason<never> => !Cause.isFailReason(reason)))
