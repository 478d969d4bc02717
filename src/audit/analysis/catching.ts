/** Where an error that is thrown at some place ends up. */
import {
  ancestors,
  callOf,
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
import type { CallPath } from "./CallGraph.js"
import type { Code, Site } from "./calls.js"
import { scenarioOf } from "./conditions.js"
import type { Entry } from "./entries.js"
import { matchesAny, type Thrown } from "./errors.js"
import { type Execution, run } from "./execution.js"

/** A type that cannot be told may be anything. */
export const catches = (code: Code, { types }: Of<"Handler">, thrown: Thrown): boolean =>
  types.length === 0 || matchesAny(code, types, thrown) !== false

/** The two ways in which the network fails a call. */
export const networkErrors = ({ library, path }: Site): [connection: Thrown, timeout: Thrown] => [
  { kind: "connection", library, path },
  { kind: "timeout", library, path }
]

export const statusError = ({ library, path }: Site, status: number): Thrown => ({
  kind: "status",
  status,
  library,
  path
})

/** A `catch` block, or the function or call that stands for one. */
export type Catcher = Of<"Handler" | "Function" | "Call">

export type Propagation =
  & {
    readonly path: CallPath
    /** The handlers that it met and was thrown on from. */
    readonly passed: ReadonlyArray<Catcher>
    /** Whether it was thrown on as another error. */
    readonly translated: boolean
  }
  & (
    | { readonly kind: "caught"; readonly by: Catcher; readonly execution: Execution | undefined }
    /** It rejects a promise that nothing waits for. `at` is the call that made the promise. */
    | { readonly kind: "floats"; readonly at: Node }
    | { readonly kind: "escapes"; readonly ends: Entry["ends"]; readonly thrown: Thrown }
  )

const catchingSteps = /^(?:catch\w*|either|option|exit|orElse\w*|match\w*|ignore\w*|tryPromise|try|allSettled)$/

/** Functions whose promise rejects when one that they are given does. */
const combinators = /^(?:all|race|any|resolve|firstValueFrom|lastValueFrom)$/

/** An error on its way out of one function. */
interface Position {
  readonly at: Node
  /** Whether it is in a promise that has not been awaited yet, where no `try` can catch it. */
  readonly pending: boolean
}

type Step =
  | { readonly kind: "catcher"; readonly by: Catcher; readonly onward: Position }
  | { readonly kind: "floats" }
  | { readonly kind: "leaves"; readonly pending: boolean }

/** The catcher that a call is for an error which comes from its child, if it is one. */
const catcherIn = (code: Code, call: Of<"Call">, child: Node): Catcher | undefined => {
  const name = nameOf(call)
  const asCatcher = (handler: Node | undefined): Catcher => handler && code.values.functions(handler)[0] || call
  const handler = call.callee === child
    ? call.args[name === "catch" ? 0 : name === "then" || name === "subscribe" ? 1 : -1]
    : undefined
  if (handler !== undefined) return asCatcher(handler)
  if (name === "gather" && wordsOf(call).includes("return_exceptions")) return call
  const step = (name === "pipe" ? call.args : call.callee === child ? [] : [call]).find((each) =>
    catchingSteps.test(nameOf(each))
  )
  return step && (step.kind === "Call" && nameOf(step) === "catchError" ? asCatcher(step.args[0]) : call)
}

/** Follows an error outward in its own function, to the first thing that catches it. */
const stepFrom = (code: Code, start: Position, thrown: Thrown, jumps: number = 0): Step => {
  let { pending } = start
  // A promise that is returned is the caller's to wait for. One that is stored or passed on may be waited for anywhere.
  let use: "held" | "returned" | "passed" = "held"
  for (const [parent, child] of ancestors(start.at)) {
    if (parent.kind === "Await") pending = false
    else if (parent.kind === "Exit" && use === "held") use = "returned"
    else if (parent.kind === "Call") {
      const by = catcherIn(code, parent, child)
      if (by !== undefined) return { kind: "catcher", by, onward: { at: parent, pending } }
      if (/^(?:create_task|ensure_future)$/.test(nameOf(parent)) && parent.parent?.kind === "Block") {
        return { kind: "floats" }
      }
      if (parent.callee !== child && !combinators.test(nameOf(parent))) use = "passed"
    } else if (parent.kind === "Assign" && pending && use === "held") {
      const reads = parent.target.kind === "Name" ? code.program.binding(parent.target)?.reads : undefined
      const later =
        reads?.slice(0, 8).filter((read) =>
          read.order! > parent.order! && enclosing(read, "Function") === enclosing(parent, "Function")
        ) ?? []
      const steps = jumps < 2 ? later.map((at) => stepFrom(code, { at, pending }, thrown, jumps + 1)) : []
      const step = steps.find(({ kind }) => kind === "catcher") ?? steps.find(({ kind }) => kind === "leaves") ??
        steps[0]
      if (step !== undefined) return step
      use = "passed"
    } else if (parent.kind === "Block" && pending && use !== "returned") {
      if (use === "held") return { kind: "floats" }
      pending = false
    } else if (parent.kind === "Try" && parent.body === child && !pending) {
      const by = parent.handlers.find((handler) => catches(code, handler, thrown))
      if (by !== undefined) return { kind: "catcher", by, onward: { at: parent, pending } }
    } else if (parent.kind === "With" && parent.body === child) {
      const by = parent.contexts.find((context) => nameOf(context) === "suppress")
      if (by?.kind === "Call" && matchesAny(code, by.args, thrown) !== false) {
        return { kind: "catcher", by, onward: { at: parent, pending } }
      }
    } else if (
      ["Record", "Other", "Item", "Spread"].includes(parent.kind) || (parent.kind === "If" && parent.test === child)
    ) {
      use = "passed"
    }
  }
  return { kind: "leaves", pending }
}

/** What a handler's `throw` gives: the same error, or another. */
const rethrown = (code: Code, exit: Node, catcher: Catcher, thrown: Thrown): Thrown => {
  const written = exit.kind === "Exit" ? exit.value : undefined
  const value = written?.kind === "Call" && nameOf(written) === "reject" ? written.args[0] : written
  const binding = value?.kind === "Name" ? code.program.binding(value) : undefined
  const isSame = value === undefined || (binding?.scope === catcher && binding.param !== undefined) ||
    binding?.assigns.some((assign) => assign.value.kind === "Caught")
  return isSame ? thrown : { kind: "raised", value }
}

/** Whether a module runs in a browser, where an error that nothing catches ends no process. */
export const isBrowserCode: (module: Of<"Module">) => boolean = memoize((module: Of<"Module">): boolean =>
  /\.(?:[jt]sx|vue|svelte)$/i.test(module.file) ||
  within(module, true).some((self) =>
    self.kind === "Import"
      ? /^(?:react|preact|vue|svelte|solid-js|jquery|alpinejs|@angular|@tanstack|expo)\b/.test(self.module)
      : self.kind === "Name" && /^(?:window|HTML\w*Element|localStorage|navigator|alert|\$|chrome)$/.test(self.name) ||
        self.kind === "Member" &&
          /^(?:querySelector|getElementById|createElement|createObjectURL|preventDefault)/.test(self.name)
  )
)

const isEffect = (code: Code, call: Of<"Call">): boolean =>
  code.values.paths(call.callee).some((path) => /^effect[./]/.test(path))

/** What an error ends when it leaves the outermost function of a path. */
const endOf = (code: Code, { entry, frames, top, whole }: CallPath, start: Node, thrown: Thrown): Entry["ends"] => {
  // An Effect or an Observable fails only where something runs it.
  const isLazy = ("library" in thrown && thrown.library?.lazy !== undefined) ||
    frames.some(({ call, callback }) => callback && isEffect(code, call))
  const isRun = (place: Node): boolean =>
    [place, ...ancestors(place).map(([parent]) => parent)].some((self) =>
      self.kind === "Call" &&
      [self, ...self.args].some((part) =>
        /^(?:run(?:Promise|Sync|Main)|(?:first|last)ValueFrom|toPromise|subscribe)$/.test(nameOf(part))
      )
    )
  if (isLazy && ![start, ...frames.map(({ call }) => call)].some(isRun)) return "unknown"
  if (entry !== undefined) return entry.ends === "process" && isBrowserCode(moduleOf(entry.at)) ? "task" : entry.ends
  // A function that nothing here calls may be called, and guarded, from outside.
  if (!whole || (top !== undefined && !/^(?:main|handle|run|act)$/.test(top.name))) return "unknown"
  return isBrowserCode(moduleOf(frames.at(-1)!.call)) ? "task" : "process"
}

/** Whether a place gives a promise, so that its error is a rejection. */
const isPromise = (start: Node, thrown: Thrown): boolean =>
  start.kind === "Call" && moduleOf(start).language === "javascript" &&
  ("path" in thrown ? thrown.library.lazy === undefined : nameOf(start) === "json")

/**
 * Follows an error up one path. `start` is in the function of the path's first frame. A handler catches the error only
 * if it can end without throwing.
 */
export const propagate = (code: Code, start: Node, path: CallPath, first: Thrown): Propagation => {
  const passed: Array<Catcher> = []
  let thrown = first
  let position: Position = { at: start, pending: isPromise(start, first) }
  for (let index = 0; passed.length < 50;) {
    const step = stepFrom(code, position, thrown)
    const common = { path, passed, translated: thrown !== first }
    if (step.kind === "floats") return { ...common, kind: "floats", at: index === 0 ? start : path.frames[index]!.call }
    if (step.kind === "leaves") {
      const above = path.frames[++index]
      if (above === undefined) break
      const isAsync = moduleOf(start).language === "javascript" &&
        (step.pending || enclosing(position.at, "Function")?.async === true ||
          (above.callback !== undefined && /^(?:then|catch|Promise)$/.test(nameOf(above.call))))
      position = { at: above.call, pending: isAsync && !isEffect(code, above.call) }
      continue
    }
    const { by, onward } = step
    const execution = by.kind === "Call" ? undefined : run(code, by.body, scenarioOf(thrown))
    const throws = (at: Node): boolean => at.kind === "Exit" && nameOf(at.value) === "throwError"
    if (
      execution === undefined || execution.continues ||
      execution.exits.some(({ at, how }) => how !== "throw" && !throws(at))
    ) {
      return { ...common, kind: "caught", by, execution }
    }
    passed.push(by)
    const exit = execution.exits.at(-1)!.at
    thrown = rethrown(code, exit, by, thrown)
    position = by.kind === "Handler" ? { at: exit, pending: false } : onward
  }
  return { path, passed, translated: thrown !== first, kind: "escapes", thrown, ends: endOf(code, path, start, first) }
}

/** Follows an error up each path to the place where it is thrown. */
export const propagationsOf = (code: Code, start: Node, thrown: Thrown): Array<Propagation> => {
  const call = start.kind === "Call"
    ? start
    : { kind: "Call", line: start.line, callee: start, args: [], parent: start.parent! } satisfies Of<"Call">
  return code.graph.paths(call).map((path) => propagate(code, start, path, thrown))
}

export const alwaysExits = (self: Node | undefined, ways: ReadonlyArray<Of<"Exit">["how"]>): boolean =>
  self?.kind === "Exit"
    ? ways.includes(self.how)
    : self?.kind === "Block"
    ? self.items.some((item) => alwaysExits(item, ways)) &&
      (ways.includes("continue") || !find(self, "Exit").some(({ how }) => how === "continue"))
    : self?.kind === "If" && alwaysExits(self.yes, ways) && alwaysExits(self.no, ways)

const isSuccess = (value: Node | undefined): boolean =>
  value?.kind === "Record" &&
  value.keys.some((key, index) => /^(?:ok|success)$/.test(key ?? "") && wordsOf(value.values[index]!) === "true")

/** Whether a node leaves any trace of a failure. A test of the error leaves none. */
export const leavesTrace = (self: Node): boolean =>
  !ancestors(self).some(([parent, child]) => parent.kind === "If" && parent.test === child) &&
  (self.kind === "Call" ||
    (self.kind === "Name" && !(self.parent?.kind === "Assign" && self.parent.target === self) && !callOf(self)) ||
    (self.kind === "Literal" && (self.value === false || /err|fail|unavail|unknown/i.test(String(self.value)))) ||
    (self.kind === "Record" && /err|fail/i.test(self.keys.join())))

/** Whether a catcher drops the error with no trace, or reports success in its place. */
export const isSilent = ({ by, execution }: Extract<Propagation, { kind: "caught" }>): boolean => {
  if (execution === undefined) {
    return by.kind === "Call" && (nameOf(by) === "suppress" || by.args.some((handler) => nameOf(handler) === "noop"))
  }
  if (execution.exits.some(({ how }) => how === "throw")) return false
  return execution.exits.some(({ at }) => at.kind === "Exit" && isSuccess(at.value)) ||
    ![...execution.reached].some(leavesTrace)
}
