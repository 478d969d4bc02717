/** Finds the loops and the recursion that try a call again, and lists every layer of retries on a path. */
import {
  ancestors,
  contains,
  enclosing,
  find,
  memoize,
  moduleOf,
  nameOf,
  type Node,
  type Of,
  within,
  wordsOf
} from "../syntax/tree.js"
import { type CallPath, contextOf } from "./CallGraph.js"
import type { Code, Site } from "./calls.js"
import { alwaysExits, catches, networkErrors, statusError } from "./catching.js"
import { scenarioOf } from "./conditions.js"
import type { Thrown } from "./errors.js"
import { type Execution, run } from "./execution.js"
import { inLibrary, wrapperAround } from "./libraryRetries.js"
import type { Retry } from "./Retry.js"
import { type CallContext, defined } from "./values.js"

/** Whether a handler, as it runs for some error, can lead to another attempt. */
export const goesRound = (
  { at, shape }: Pick<Retry, "at" | "shape">,
  { continues, exits, reached }: Execution
): boolean =>
  shape === "recursion"
    ? reached.has(at) || enclosing(at, "Function", "Handler")?.kind === "Function"
    : continues || exits.some(({ how }) => how === "continue")

const isSleep = (call: Of<"Call">): boolean => /sleep|delay|^wait|backoff|pause|^setTimeout$/i.test(nameOf(call))

/** Signs that code tells one failure from another. */
export const discriminates: (self: Node) => boolean = memoize((self: Node) =>
  within(self, true).some((inner) =>
    inner.kind === "Literal" && typeof inner.value === "number" && inner.value >= 401 && inner.value < 600 &&
    inner.parent?.kind !== "Call"
  ) ||
  /retr(?:y|i)able|transient|permanent|should_?retry|is_?retry|fatal|rate.?limit|AbortError|\bbail\b|\b(?:429|50[234])\b|ECONN|ETIMEDOUT|retry_?(?:status|codes|on)/i
    .test(wordsOf(self))
)

const delayOf = (
  code: Code,
  sleep: Of<"Call">,
  counters: ReadonlySet<string>,
  attempt: number,
  context: CallContext
): number | undefined => {
  const amount = (self: Node | undefined, depth: number): number | undefined => {
    if (self === undefined || depth > 8) return undefined
    if (self.kind === "Name" && counters.has(self.name)) return attempt
    const parts = (self.kind === "Binary"
      ? [self.left, self.right]
      : self.kind === "Call" && /^(?:min|max|pow)$/.test(nameOf(self))
      ? self.args
      : []).map((part) => amount(part, depth + 1) ?? NaN)
    const [a = NaN, b = NaN] = parts
    const op = self.kind === "Binary" ? self.op : nameOf(self)
    const result = {
      "+": a + b,
      "-": a - b,
      "*": a * b,
      "/": a / b,
      "**": a ** b,
      "pow": a ** b,
      "min": Math.min(...parts),
      "max": Math.max(...parts)
    }[op]
    if (parts.length > 0) return Number.isFinite(result) ? result : undefined
    const binding = self.kind === "Name" ? code.program.binding(self) : undefined
    if (binding?.scope.kind === "Function" && !binding.param) {
      return binding.assigns.length === 1 ? amount(binding.assigns[0]!.value, depth + 1) : undefined
    }
    return code.values.number(self, context)
  }
  const value = amount(sleep.args.at(-1), 0)
  return value === undefined ? undefined : value / (moduleOf(sleep).language === "javascript" ? 1000 : 1)
}

const isComparison = (self: Node): self is Of<"Binary"> => self.kind === "Binary" && /^(?:[<>]=?|[=!]=)$/.test(self.op)

const countersIn = (body: Node): Set<string> =>
  new Set(
    find(body, "Assign").flatMap(({ target, value }) =>
      value.kind === "Item" ||
        (value.kind === "Binary" && /^[+-]$/.test(value.op) && nameOf(value.left) === nameOf(target))
        ? nameOf(target)
        : []
    )
  )

const boundOf = (code: Code, region: Node, counters: ReadonlySet<string>, context: CallContext): number | undefined => {
  const over = region.kind === "Loop" ? region.over : undefined
  if (over?.kind === "Call" && nameOf(over) === "range") {
    const [from, to] = over.args.length > 1
      ? over.args.map((bound) => code.values.number(bound, context))
      : [0, code.values.number(over.args[0], context)]
    return from === undefined || to === undefined ? undefined : to - from
  }
  if (over !== undefined && nameOf(over) !== "count") return undefined
  const limit = within(region).filter(isComparison).find((test) =>
    [test.left, test.right].some((side) => within(side).some((part) => counters.has(nameOf(part))))
  )
  if (limit === undefined) {
    return find(region, "If").concat(region.kind === "Loop" && region.test ? [{ test: region.test } as Of<"If">] : [])
        .some(({ test }) => /time|now|deadline|elapsed|exceeded|retr|attempt|tries|abort/i.test(wordsOf(test)))
      ? undefined
      : Infinity
  }
  const [counter, bound] = counters.has(nameOf(limit.left)) ? [limit.left, limit.right] : [limit.right, limit.left]
  const first = counter.kind === "Name"
    ? code.values.number(code.program.binding(counter)?.assigns[0]?.value, context) ?? 0
    : 0
  const last = code.values.number(bound, context)
  return last === undefined ? undefined : Math.abs(last - first) + (limit.op === "<=" ? 1 : 0) || undefined
}

const describeRegion = (
  code: Code,
  site: Site,
  shape: "loop" | "recursion",
  at: Node,
  region: Node,
  counters: Set<string>,
  handlers: ReadonlyArray<Of<"Handler">>,
  frame: number,
  context: CallContext
): Retry => {
  const attempts = boundOf(code, region, counters, context)
  const sleeps = find(region, "Call", true).filter((call) => isSleep(call) && !wordsOf(call).includes("abort"))
  const delays = Array.from(
    { length: attempts !== undefined && attempts <= 100 ? attempts - 1 : 0 },
    (_, attempt) => sleeps[0] ? delayOf(code, sleeps[0], counters, attempt, context) ?? NaN : 0
  )
  const total = delays.reduce((sum, delay) => sum + delay, 0)
  // An inner function may have turned the library's error into one of the project's own.
  const mayCatch = (handler: Of<"Handler">, thrown: Thrown): boolean =>
    catches(code, handler, thrown) ||
    (frame > 0 && handler.types.some((type) => defined(code.values.of(type), "Class").length > 0))
  const retriedBy = (thrown: Thrown): Of<"Handler"> | undefined =>
    handlers.filter((handler) => mayCatch(handler, thrown)).slice(0, 1)
      .find((handler) => goesRound({ shape, at }, run(code, handler.body, scenarioOf(thrown))))
  const ofStatus = retriedBy(statusError(site, 400))
  return {
    shape,
    at,
    frame,
    attempts,
    sleeps,
    waits: sleeps.length > 0,
    delaySeconds: delays.length > 0 && Number.isFinite(total) ? total : sleeps.length === 0 ? 0 : undefined,
    handlers,
    retriesAnyStatus: ofStatus !== undefined &&
      !/\b(?:status|status_code|statusCode|isinstance)\b/.test(
        find(ofStatus, "If").map(({ test }) => wordsOf(test)).join(" ")
      ),
    retriesTransport: networkErrors(site).some(retriedBy)
  }
}

/** A loop or a function this large is no retry, and to look through it for each of its calls would take quadratic time. */
const isHuge = memoize((region: Node): boolean => within(region, true).length > 2500)

const isAboutStatus = (choice: Of<"If">): boolean =>
  /\b(?:status|status_code|statusCode|ok)\b/.test(wordsOf(choice.test))

/** A loop retries if a failure goes round again and a success leaves. One that moves on to other work does not. */
const loopAround = (code: Code, site: Site, call: Of<"Call">, frame: number, context: CallContext): Array<Retry> =>
  ancestors(call).flatMap(([loop]) => {
    if (loop.kind !== "Loop" || isHuge(loop)) return []
    const counters = countersIn(loop.body)
    const isCounted = loop.over === undefined || /^(?:range|count)$|delay|backoff|wait|retr/i.test(nameOf(loop.over))
    const used = wordsOf(call).split(" ")
    const walksList = find(loop.body, "Index").some(({ index, object }) =>
      counters.has(nameOf(index)) && !/delay|backoff|wait|sleep/i.test(nameOf(object))
    )
    if (
      !isCounted || walksList || [...counters].some((name) => used.includes(name) && !/attempt|retr|tries/i.test(name))
    ) return []
    const inside = ancestors(call).filter(([parent]) => contains(loop.body, parent))
    const handlers = inside.flatMap(([parent, child]) =>
      parent.kind === "Try" && parent.body === child ? parent.handlers : []
    ).filter(({ body }) => !alwaysExits(body, ["throw", "return", "break"]))
    const exits = find(loop.body, "Exit").filter((exit) =>
      exit.order! > call.order! && (exit.how === "return" || enclosing(exit, "Loop") === loop)
    )
    const onSuccess = (self: Node): boolean =>
      !ancestors(self).some(([parent]) => parent.kind === "Handler" && contains(loop, parent))
    const isPlain = (self: Node): boolean =>
      ancestors(self).every(([parent]) =>
        parent.kind !== "If" || !contains(loop, parent) || contains(parent, call) || isAboutStatus(parent)
      )
    const flags = loop.test ? wordsOf(loop.test).split(" ") : []
    const leaves = exits.some((exit) =>
      (exit.how === "return" || exit.how === "break") && onSuccess(exit) &&
      (isPlain(exit) || /attempt|retr|tries/i.test([...counters, ...flags].join()))
    ) ||
      find(loop.body, "Assign").some((assign) =>
        flags.includes(nameOf(assign.target)) && !counters.has(nameOf(assign.target)) && onSuccess(assign) &&
        isPlain(assign) && (contains(assign, call) || wordsOf(assign.value) === "true")
      )
    const byStatus = find(loop.body, "If").some((choice) =>
      isAboutStatus(choice) && choice.order! > call.order! &&
      (alwaysExits(choice.yes, ["continue"]) ||
        (leaves && !alwaysExits(loop.body, ["return", "break", "throw"]) &&
          !/!=|Not/.test(choice.test.kind === "Binary" ? choice.test.op : choice.test.kind)))
    )
    const throttled = find(loop.body, "If").some((choice) =>
      isAboutStatus(choice) && discriminates(choice.test) && alwaysExits(choice.yes, ["continue"])
    )
    if (
      inside.some(([parent]) => parent.kind === "Loop") || !((leaves && (handlers.length > 0 || byStatus)) || throttled)
    ) return []
    return describeRegion(code, site, "loop", loop, loop, counters, handlers, frame, context)
  })

const recursionAround = (
  code: Code,
  site: Site,
  call: Of<"Call">,
  frame: number,
  context: CallContext
): Array<Retry> => {
  const self = enclosing(call, "Function")
  if (self === undefined || isHuge(self)) return []
  const again = find(self, "Call", true).find((other) =>
    nameOf(other) === self.name && other.order! > call.order! && code.graph.targets(other).includes(self) &&
    ancestors(enclosing(other, "Function") === self ? other : enclosing(other, "Function")!).some(([parent]) =>
      (parent.kind === "Handler" && contains(parent.parent!, call)) ||
      (parent.kind === "If" && isAboutStatus(parent) && discriminates(parent.test))
    )
  )
  if (again === undefined) return []
  const counters = new Set([...countersIn(self.body), ...find(again, "Binary").map(({ left }) => nameOf(left))])
  const handler = enclosing(again, "Handler")
  // A call with other arguments than its own, counters aside, is a different request.
  const isSame = (argument: Node): boolean =>
    argument.kind === "Binary" || argument.kind === "Spread" ||
    (argument.kind === "Name" && code.program.binding(argument)?.param !== undefined)
  if (![...again.args, ...again.named?.values ?? []].every(isSame)) return []
  const retry = describeRegion(
    code,
    site,
    "recursion",
    again,
    self,
    counters,
    handler && contains(self, handler) ? [handler] : [],
    frame,
    context
  )
  return [{
    ...retry,
    attempts: retry.attempts === Infinity ? Infinity : undefined,
    delaySeconds: undefined
  }]
}

/** Each layer of retries on one way to a call, the innermost first. */
export const retriesOn = (code: Code, site: Site, path: CallPath): Array<Retry> => {
  const context = contextOf(path)
  const layers = path.frames.flatMap((
    frame,
    index
  ) => [
    ...loopAround(code, site, frame.call, index, context),
    ...recursionAround(code, site, frame.call, index, context),
    ...wrapperAround(code, frame, index)
  ])
  return [
    ...inLibrary(code, site, context),
    ...layers.filter((layer, index) => layer.attempts !== 1 && layers.findIndex(({ at }) => at === layer.at) === index)
  ]
}

/** The call that a retry repeats. A helper that is handed the attempt is not to blame for it, so this is the helper's call. */
export const repeatedCall = ({ frames }: CallPath, { frame, shape }: Retry): Of<"Call"> => {
  const { call, callee } = frames[frame]!
  if (frame === 0 || callee !== undefined) return call
  return shape !== "wrapper" && frames[frame + 1]?.callee && contains(frames[frame + 1]!.callee!, call)
    ? frames[frame + 1]!.call
    : frames[frame - 1]!.call
}
