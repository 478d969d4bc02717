/** The abstract values that an expression may have. */
import type { Of } from "../syntax/tree.js"

/** The call through which each function is being looked at. Without one, a parameter is what any caller passes. */
export type CallContext = ReadonlyMap<Of<"Function">, Of<"Call">>

export const anyCaller: CallContext = new Map()

/** A call that made a library's object, such as `axios.create(options)`. */
export interface Construction {
  readonly call: Of<"Call">
  readonly context: CallContext
}

type Defined = Of<"Function" | "Class" | "Record" | "List" | "Module">

export type Value =
  /** A text has `{name}` where a part of it is not known. */
  | { readonly kind: "Const"; readonly value: string | number | boolean | null }
  /** Something of a library, such as `axios.create().get`, and the calls that made it. */
  | { readonly kind: "External"; readonly path: string; readonly constructions: ReadonlyArray<Construction> }
  | { readonly kind: "Definition"; readonly node: Defined; readonly context: CallContext }
  | { readonly kind: "Instance"; readonly of: Of<"Class"> }
  | { readonly kind: "Unknown" }

export type Values = ReadonlyArray<Value>

export const unknown: Values = [{ kind: "Unknown" }]

export const constant = (value: string | number | boolean | null): Values => [{ kind: "Const", value }]

export const external = (path: string, constructions: ReadonlyArray<Construction> = []): Values =>
  path.length > 200 ? unknown : [{ kind: "External", path, constructions }]

export const definition = (node: Defined, context: CallContext = anyCaller): Values => [{
  kind: "Definition",
  node,
  context
}]

/** The definitions of one kind among some values. */
export const defined = <K extends Defined["kind"]>(values: Values, kind: K): Array<Of<K>> =>
  values.flatMap((value) => value.kind === "Definition" && value.node.kind === kind ? [value.node as Of<K>] : [])

export const textsOf = (values: Values): Array<string> =>
  values.flatMap((value) => value.kind === "Const" && typeof value.value === "string" ? value.value : [])

export const isNull = (value: Value): boolean => value.kind === "Const" && value.value === null

/** Equal for two values that are the same. */
export const identity = (value: Value): unknown =>
  value.kind === "Const"
    ? `${typeof value.value} ${value.value}`
    : value.kind === "External"
    ? `${value.path} ${value.constructions.map(({ call }) => call.order)}`
    : value.kind === "Definition"
    ? value.node
    : value.kind === "Instance"
    ? value.of.body
    : "?"

export const distinct = (values: Values): Values =>
  values.length < 2 ? values : [...new Map(values.map((value) => [identity(value), value])).values()]

export const largest = (values: Values): number | undefined => {
  const numbers = values.flatMap((value) =>
    value.kind === "Const" && value.value !== null && value.value !== "" && typeof value.value !== "boolean" &&
      Number.isFinite(Number(value.value))
      ? Number(value.value)
      : []
  )
  return numbers.length > 0 ? Math.max(...numbers) : undefined
}

/** The package that a library's path starts with. */
export const packageOfPath = (path: string): string => /^(?:@[^/]+\/)?[\w$-]*(?:\.js\b)?/.exec(path)![0]
