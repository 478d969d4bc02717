/** The values that users hold, such as a breaker or a policy. */
import { type Pipeable, pipeArguments } from "effect/Pipeable"

const prototype: Pipeable = {
  pipe() {
    return pipeArguments(this, arguments)
  }
}

/** Gives `fields` a TypeId and `pipe`. */
export const makeHandle = <H extends Pipeable>(id: symbol, fields: NoInfer<Omit<H, symbol | "pipe">>): H =>
  Object.assign(Object.create(prototype), { [id]: id }, fields)
