/** What code takes out of collections, and out of fields that other code has set. */
import { dotted, enclosing, type Node } from "../syntax/tree.js"
import { type Evaluation, maxValues } from "./evaluation.js"
import { isSharedState } from "./Stores.js"
import { type CallContext, defined, external, identity, unknown, type Value, type Values } from "./values.js"

/** Whether two expressions name the same variable or field. */
const isSamePlace = (code: Evaluation, a: Node, b: Node): boolean => {
  return a.kind === "Name" && b.kind === "Name"
    ? a.name === b.name && code.program.binding(a) === code.program.binding(b)
    : dotted(a) === dotted(b) && enclosing(a, "Class", "Module") === enclosing(b, "Class", "Module")
}

/** What other code has put in a field of an object. `owners` are the object's values. */
export const storedIn = (code: Evaluation, object: Node, name: string, owners: Values): Values => {
  const own = owners.filter(({ kind }) => kind === "Definition" || kind === "Instance").map(identity)
  return code.program.stores.fields(name)
    .filter(({ holder }) =>
      (isSharedState(object) && (holder === undefined || isSharedState(holder))) ||
      (holder !== undefined &&
        (isSamePlace(code, holder, object) ||
          (own.length > 0 && code.of(holder).some((value) => own.includes(identity(value))))))
    )
    .flatMap(({ value }) => code.of(value))
    .filter(({ kind }) => kind !== "Unknown")
}

/** The elements of a collection: those that it was written with, and those that are added to it. */
export const itemsOf = (
  code: Evaluation,
  collection: Node,
  index: number | undefined,
  context: CallContext
): Values => {
  return [
    ...code.program.stores.elements(collection)
      .filter(({ holder }) => isSamePlace(code, holder!, collection))
      .flatMap(({ value }) => code.of(value)),
    ...code.of(collection, context).flatMap((value) => elementsOf(code, value, index))
  ]
}

const elementsOf = (code: Evaluation, owner: Value, index: number | undefined, depth: number = 0): Values => {
  if (owner.kind !== "Definition" || (owner.node.kind !== "List" && owner.node.kind !== "Record")) {
    // `Base[T]` is still the class.
    if (defined([owner], "Class").length > 0) return [owner]
    return owner.kind === "External" ? external(`${owner.path}.[]`, owner.constructions) : unknown
  }
  const items = owner.node.kind === "List" ? owner.node.items : owner.node.values
  return (index !== undefined && items[index] ? [items[index]] : items.slice(0, maxValues)).flatMap((item) =>
    item.kind === "Spread"
      ? code.of(item.value, owner.context).flatMap((inner) =>
        depth > 2 ? [] : elementsOf(code, inner, undefined, depth + 1)
      )
      : code.of(item, owner.context)
  )
}
