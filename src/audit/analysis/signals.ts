/** Works out whether an abort signal can fire before a call has ended. */
import {
  ancestors,
  bodyOf,
  callOf,
  contains,
  dotted,
  enclosing,
  entryOf,
  find,
  memoize,
  nameOf,
  type Node,
  type Of,
  wordsOf
} from "../syntax/tree.js"
import { contextOf } from "./CallGraph.js"
import { type Code, isCallOf } from "./calls.js"
import { type Attempt, type Deadline, frameOf, inSeconds, isReal, none, strongest, unknown } from "./Deadline.js"
import { push } from "./Program.js"
import { defined, isNull, largest, type Value, type Values } from "./values.js"

/** The timers whose callbacks abort each controller. */
const abortTimers = memoize(({ program, values }: Code): Map<Node, Array<Of<"Call">>> => {
  const timers = new Map<Node, Array<Of<"Call">>>()
  for (const timer of program.all("Call")) {
    if (!/^(?:setTimeout|setInterval|then)$/.test(nameOf(timer)) || timer.args[0] === undefined) continue
    if (nameOf(timer) === "then" && !/sleep|delay|setTimeout|wait/.test(wordsOf(timer.callee))) continue
    for (const abort of [timer.args[0], ...values.functions(timer.args[0])].flatMap((callback) =>
      find(callback, "Member", true)
    )) {
      for (const value of abort.name === "abort" ? values.of(abort.object) : []) {
        if (value.kind === "External" && value.constructions[0]) push(timers, value.constructions[0].call, timer)
      }
    }
  }
  return timers
})

/** The calls that clear each timer in a function, by the timer's variable. */
const clearsIn = memoize((owner: Node): Map<string, Array<Of<"Call">>> => {
  const clears = new Map<string, Array<Of<"Call">>>()
  for (const call of find(owner, "Call", true)) {
    if (nameOf(call) === "clearTimeout" && call.args[0]) push(clears, dotted(call.args[0]), call)
  }
  return clears
})

/** Whether a timer is cleared, on the way of a good response, while the body is still to be read. */
const isClearedEarly = ({ bodyReads, path }: Attempt, timer: Of<"Call">): boolean => {
  const [owner, level] = [bodyOf(timer), frameOf(path, timer)]
  const handle = timer.parent?.kind === "Assign" ? dotted(timer.parent.target) : undefined
  const request = path.frames[level]?.call
  if (request === undefined || handle === undefined) return false
  const isOnEveryWay = (clear: Node): boolean =>
    (bodyOf(clear) === owner || /^(?:then|finally)$/.test(nameOf(bodyOf(clear).parent))) &&
    ancestors(clear).every(([parent]) =>
      (parent.kind !== "Handler" && parent.kind !== "If") || contains(parent, request) ||
      (parent.kind === "If" && dotted(parent.test) === handle)
    )
  const clears =
    clearsIn(owner).get(handle)?.filter((call) => call.order! > request.order!).slice(0, 8).filter(isOnEveryWay) ?? []
  return clears.some((clear) =>
    bodyReads.some((read) => {
      const isReturnedUnawaited = callOf(read)?.parent?.kind === "Exit" && bodyOf(read) === bodyOf(clear)
      return frameOf(path, read) > level ||
        (frameOf(path, read) === level && (clear.order! < read.order! || isReturnedUnawaited))
    })
  )
}

/** The signal of an incoming request, which fires only when its client leaves. */
const isRequestSignal = (value: Value): boolean =>
  value.kind === "External" && /Request\w*\(\)\.signal$/.test(value.path)

/** Whether a call takes the signal of `Effect.tryPromise`, which is no deadline unless the effect has one. */
export const takesEffectsSignal = (code: Code, call: Of<"Call">, key: string): boolean => {
  const owner = enclosing(call, "Function")
  const maker = owner?.parent?.kind === "Record" ? owner.parent.parent : owner?.parent
  const signal = entryOf(call.args.at(-1), key)
  return signal?.kind === "Name" && signal.name === owner?.params[0]?.name && maker?.kind === "Call" &&
    isCallOf(code, maker, /^effect[./]Effect\.(?:tryPromise|promise)$/)
}

export const ofSignal = (attempt: Attempt, value: Value, depth: number = 0): Deadline => {
  const { values } = attempt.code
  if (value.kind === "Const") return none()
  if (isRequestSignal(value)) return none("A request's signal fires only when its client leaves.")
  const construction = value.kind === "External" ? value.constructions[0] : undefined
  if (value.kind !== "External" || construction === undefined || depth > 3) return unknown
  const { call: { args: [first] }, context } = construction
  const firing = (amounts: Values): Deadline =>
    amounts.every(isNull)
      ? none()
      : { seconds: inSeconds(attempt, largest(amounts)), source: "option", covers: 0 }
  if (value.path.endsWith("AbortSignal.timeout()") && first) {
    return { ...firing(values.of(first, context)), startedBy: construction.call }
  }
  if (value.path.endsWith("AbortSignal.any()") && first) {
    const lists = defined(values.of(first, context), "List")
    const parts = lists.flatMap(({ items }) => items).flatMap((item) => values.of(item, context))
    return first.kind === "List" || parts.some((part) => isReal(ofSignal(attempt, part, depth + 1)))
      ? strongest(parts.map((part) => ofSignal(attempt, part, depth + 1)))
      : unknown
  }
  if (!/AbortController\(\)\.signal$|^abort-controller\(\)\.signal$/.test(value.path)) return unknown
  const timers = abortTimers(attempt.code).get(construction.call) ?? []
  if (timers.length === 0) return none("No timer aborts its controller.")
  const timer = timers.find((each) => !isClearedEarly(attempt, each))
  return timer
    ? firing(timer.args[1] ? values.of(timer.args[1], new Map([...contextOf(attempt.path), ...context])) : [])
    : none("Its timer is cleared when the headers come, before the body is read.")
}
