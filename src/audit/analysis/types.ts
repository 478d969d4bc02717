/** What a declared type says of a value. */
import { nameOf, type Node } from "../syntax/tree.js"
import type { Evaluation } from "./evaluation.js"
import { defined, external, packageOfPath, type Value, type Values } from "./values.js"

/** The values of a declared type. The language's own types, such as `string` and `Any`, say nothing. */
export const instancesOf = (code: Evaluation, type: Node | undefined): Values => {
  if (type === undefined) return []
  if (type.kind === "Index" && nameOf(type.object) === "typeof") return code.of(type)
  return code.of(type).flatMap((value): Values => {
    if (value.kind === "Instance" || defined([value], "List").length > 0) return [value]
    if (value.kind !== "External") return defined([value], "Class").map((of) => ({ kind: "Instance", of }))
    const isBuiltIn = /^(?:typing|collections)\b|\[\]$/.test(value.path) ||
      (/^(?!Request$)\w+$/.test(value.path) && !code.program.specifiers.has(value.path))
    return isBuiltIn ? [] : value.path.endsWith("()") ? [value] : external(`${value.path}()`)
  })
}

/** A declared type stands in when the values say nothing, or are only what some other library returned. */
export const withType = (code: Evaluation, values: Values, type: Node | undefined): Values => {
  if (type === undefined) return values
  const isEmpty = (value: Value): boolean =>
    value.kind === "Definition" &&
    ((value.node.kind === "List" && value.node.items.length === 0) ||
      (value.node.kind === "Record" && value.node.keys.length === 0))
  if (values.some((value) => (value.kind === "Instance" || value.kind === "Definition") && !isEmpty(value))) {
    return values
  }
  const packages = values.flatMap((value) => value.kind === "External" ? packageOfPath(value.path) : [])
  const isOwn = (path: string): boolean => packages.some((name) => path.includes(name))
  const declared = instancesOf(code, type).filter((value) => value.kind !== "External" || !isOwn(value.path))
  // A record of options keeps its unknown parts, which the type alone would hide.
  return declared.length === 0
    ? values
    : [
      ...declared,
      ...values.filter((value) => value.kind !== "Unknown" || declared.some(({ kind }) => kind !== "External"))
    ]
}
