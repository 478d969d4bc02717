/** What the parts of the evaluator need from it. */
import type { Node, Of } from "../syntax/tree.js"
import type { Program } from "./Program.js"
import type { CallContext, Value, Values } from "./values.js"

/** An expression is followed to this many values at most. */
export const maxValues = 32

export interface Evaluation {
  readonly program: Program
  readonly of: (self: Node, context?: CallContext) => Values
  readonly functions: (self: Node) => Array<Of<"Function">>
  readonly member: (owner: Value, name: string) => Values
  readonly assigned: (self: Of<"Assign">, context: CallContext) => Values
  readonly result: (self: Of<"Function">, context: CallContext) => Values
}
