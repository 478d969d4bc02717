/** The values that users hold, such as a breaker or a policy. */
import { type Pipeable, pipeArguments } from "effect/Pipeable"

const prototype: Pipeable = {
  pipe() {
    return pipeArguments(this, arguments)
  }
}

/** Gives `fields` a TypeId and `pipe`. */
export const makeHandle = <const Id extends symbol, const A extends object>(
  id: Id,
  fields: A
): A & Pipeable & { readonly [K in Id]: Id } => Object.assign(Object.create(prototype), { [id]: id }, fields)
