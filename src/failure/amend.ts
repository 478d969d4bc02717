import { type Details, type Failure, make } from "./Failure.js"

/** Copies a failure with some details replaced. */
export const amend = <F extends Failure>(self: F, changes: Partial<Details>): F => {
  const { _tag, reason, ...rest }: Failure = self
  return make(reason, { ...rest, message: self.message, ...changes }) as F
}
