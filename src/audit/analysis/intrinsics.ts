/** The library functions and generic types that stand for one of their arguments, such as `Depends` and `Optional`. */
import { entryOf, nameOf, type Node, type Of } from "../syntax/tree.js"
import { itemsOf, storedIn } from "./containers.js"
import type { Evaluation } from "./evaluation.js"
import { isSharedState } from "./Stores.js"
import { instancesOf, withType } from "./types.js"
import { type CallContext, external, unknown, type Values } from "./values.js"

/** Library functions whose result is, for the audit, their first argument. */
const passesOn =
  /^(?:promisify|freeze|URL|String|str|int|float|Number|parseInt|parseFloat|useCallback|memoize|once|cache|lru_cache|wraps|closing|enter_(?:async_)?context|wrapOpenAI|wrap_openai|traceable)$/

/** Library functions that stand for the result of the function that they are given. */
const suppliesResult = /^(?:Depends|Security|useMemo|LocalProxy|SimpleLazyObject|lazy)$/

/** What calling these values gives, with arguments that are not known. */
const resultsOfCalling = (code: Evaluation, values: Values): Values => {
  return values.flatMap((value): Values =>
    value.kind === "External"
      ? external(`${value.path}()`, value.constructions)
      : value.kind === "Definition" && value.node.kind === "Function"
      ? code.result(value.node, value.context)
      : value.kind === "Definition" && value.node.kind === "Class"
      ? [{ kind: "Instance", of: value.node }]
      : unknown
  )
}

const providedFor = (code: Evaluation, token: Node): Values => {
  return code.program.stores.providersOf(token).flatMap((provider) => {
    const [value, factory] = [
      entryOf(provider, "useValue"),
      entryOf(provider, "useFactory") ?? entryOf(provider, "useClass")
    ]
    return value ? code.of(value) : factory ? resultsOfCalling(code, code.of(factory)) : []
  })
}

/** The result of a library's function that only wraps, or looks up, its first argument. */
export const intrinsicResult = (
  code: Evaluation,
  call: Of<"Call">,
  name: string,
  first: Node,
  context: CallContext
): Values | undefined => {
  const isCandidate = passesOn.test(name) || suppliesResult.test(name) || /^(?:partial|inject)$/i.test(name)
  if (!isCandidate || code.functions(call.callee).length > 0) return undefined
  if (/^inject$/i.test(name)) return [...providedFor(code, first), ...name === "inject" ? instancesOf(code, first) : []]
  const values = code.of(first, context)
  if (suppliesResult.test(name)) return resultsOfCalling(code, values)
  // The arguments of `partial` count as those of a client's constructor do.
  return values.flatMap((value) =>
    name === "partial" && value.kind === "External"
      ? external(value.path, [...value.constructions, { call, context }])
      : [value]
  )
}

/** An index can be part of a type, such as `Optional[Client]` or `ReturnType<typeof make>`. */
export const indexed = (code: Evaluation, { index, object }: Of<"Index">, context: CallContext): Values => {
  const name = nameOf(object)
  const parameters = index.kind === "List" ? index.items : [index]
  if (name === "typeof") return code.of(index)
  if (name === "ReturnType") return resultsOfCalling(code, code.of(index))
  if (/^(?:Optional|Union|Annotated|ClassVar|Final|(?:Async)?(?:Iterator|Generator))$/.test(name)) {
    const dependency = parameters.find((parameter) => nameOf(parameter) === "Depends")
    const supplied = dependency ? withType(code, code.of(dependency), parameters[0]) : []
    return supplied.length > 0
      ? supplied
      : parameters.slice(0, name === "Union" ? 8 : 1).flatMap((type) => code.of(type))
  }
  return [
    ...index.kind === "Name" && isSharedState(object) ? storedIn(code, object, index.name, []) : [],
    ...itemsOf(code, object, index.kind === "Literal" ? Number(index.value) : undefined, context)
  ]
}
