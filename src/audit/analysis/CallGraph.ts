/** Who calls each function: directly, or as a callback. */
import { enclosing, moduleOf, nameOf, type Node, type Of } from "../syntax/tree.js"
import { declaredEntry, type Entry, registeredRole } from "./entries.js"
import { type Evaluator, explicitParams, isMethod } from "./Evaluator.js"
import { type Program, push } from "./Program.js"
import { type CallContext, defined } from "./values.js"

type Fn = Of<"Function">
type Call = Of<"Call">

/** One call on the stack. */
export interface Frame {
  readonly call: Call
  /** The project's function that it calls. */
  readonly callee?: Fn
  /** The function that it gives to a library, which calls it before this call ends. */
  readonly callback?: Fn
}

/** One way in which a function is called: the frames above it, the innermost first. */
export interface Edge {
  readonly frames: ReadonlyArray<Frame>
  /** Set when the stack starts here, because the function was only registered by the code that names it. */
  readonly entry?: Entry
}

/** A stack that can lead to a place. */
export interface CallPath {
  /** The place itself first. */
  readonly frames: ReadonlyArray<Frame>
  /** The outermost function, or undefined for a module's own code. */
  readonly top: Fn | undefined
  /** False when it was cut short by a bound or by recursion. */
  readonly whole: boolean
  readonly entry?: Entry | undefined
}

export const contextOf = ({ frames }: CallPath): CallContext =>
  new Map(frames.flatMap(({ call, callee }) => callee ? [[callee, call] as const] : []))

const maxFrames = 14

/** How many paths to a place are followed, by how far from the place they part. Every near caller gets one. */
const maxPaths = (depth: number): number => [2000, 400, 120][depth] ?? 40

/** Outside calls with more paths than `fewPaths` share a budget, so that the work grows with the code and not with its square. */
const fewPaths = 30
const pathBudget = 15_000

/** Calls that take a function and never run it. */
const inspects =
  /^(?:wraps|isinstance|callable|getattr|hasattr|iscoroutinefunction|signature|push|append|add|set|partial|bind|useCallback|promisify|Depends|log|debug)$/

export class CallGraph {
  private edges = new Map<Fn, Array<Edge>>()
  private pathsEach = Infinity
  private readonly program: Program
  private readonly values: Evaluator
  private readonly overrides = new Map<Fn, Array<Fn>>()
  private readonly methods = new Map<string, Array<Fn>>()
  private readonly stacks = new Map<Node | undefined, Array<CallPath>>()

  constructor(program: Program, values: Evaluator) {
    this.program = program
    this.values = values
    for (const method of program.all("Function").filter(isMethod)) {
      push(this.methods, method.name, method)
      for (const base of defined(values.ancestry(enclosing(method, "Class")!).slice(1), "Class")) {
        for (const { value } of program.field(base, method.name)) {
          if (value.kind === "Function" && !/^(?:__init__|constructor)$/.test(method.name)) {
            push(this.overrides, value, method)
          }
        }
      }
    }
    // The second pass knows what each parameter is passed, and so finds the methods of objects that are passed around.
    for (let pass = 0; pass < 2; pass++) {
      const edges = this.edges = this.build()
      const callers = new Map([...edges].map(([self, all]) => [
        self,
        all.flatMap(({ entry, frames }) =>
          frames.length === 1 && frames[0]!.callee === self
            ? frames[0]!.call
            : nameOf(entry?.registration) === "delay"
            ? entry!.registration!
            : []
        )
      ]))
      values.callers = (self) => callers.get(self) ?? []
      values.forget()
    }
  }

  /** The project's functions that a call may run. A method is found through its receiver, and never by its name alone. */
  targets(call: Call): Array<Fn> {
    const { callee } = call
    if (callee.kind === "Name" && callee.name !== "cls" && this.program.binding(callee)?.param) return []
    const owner = callee.kind === "Name" && callee.name === "super" && !call.named
      ? enclosing(call, "Class")
      : undefined
    const found = owner ? this.values.ancestry(owner).slice(1, 2) : this.values.of(callee)
    const direct = found.flatMap((value) =>
      defined(
        defined([value], "Class").length > 0
          ? this.values.constructorsOf(value)
          : value.kind === "Instance"
          ? this.values.member(value, "__call__")
          : [value],
        "Function"
      )
    )
    if (direct.length > 0) {
      return callee.kind === "Member" && nameOf(callee.object) !== "super"
        ? [...new Set(direct.flatMap((target) => [target, ...this.overrides.get(target)?.slice(0, 100) ?? []]))]
        : direct
    }
    // A skill of open-autonomy gets its models as `self.context.name`, from a settings file.
    const isModel = callee.kind === "Member" && moduleOf(call).language === "python" &&
      found.some((value) =>
        value.kind === "External" && /^(?:packages|aea)\..*\(\)\.context\.(?!logger)/.test(value.path)
      )
    const candidates = isModel ? this.methods.get(nameOf(callee)) ?? [] : []
    return candidates.length === 1 ? candidates : []
  }

  incoming(self: Fn): ReadonlyArray<Edge> {
    return this.edges.get(self) ?? []
  }

  /** Shares the budget of paths among the calls that will be analysed. */
  budgetFor(calls: ReadonlyArray<Call>): void {
    const sizes = calls.map((call) => this.above(call).length).filter((size) => size > fewPaths).sort((a, b) => a - b)
    let left = pathBudget
    const first = sizes.findIndex((size, index) => size * (sizes.length - index) > left || (left -= size) < 0)
    if (first !== -1) this.pathsEach = Math.max(fewPaths, Math.floor(left / (sizes.length - first)))
  }

  /** The stacks that lead to a call. */
  paths(call: Call): Array<CallPath> {
    return this.above(call).slice(0, this.pathsEach).map((path) => ({ ...path, frames: [{ call }, ...path.frames] }))
  }

  /** The stacks above the function that a node is in. */
  above(self: Node): ReadonlyArray<CallPath> {
    const start = enclosing(self, "Function")
    if (this.stacks.has(start)) return this.stacks.get(start)!
    const found: Array<CallPath> = []
    const climb = (below: ReadonlyArray<Frame>, top: Fn | undefined, seen: ReadonlyArray<Fn>): void => {
      if (top === undefined) return void found.push({ frames: below, top, whole: true })
      const frames = [...below, ...this.decorations(top)]
      const entry = declaredEntry(this.values, top)
      const callerOf = (edge: Edge): Fn | undefined => edge.entry?.at ?? enclosing(edge.frames.at(-1)!.call, "Function")
      const isRecursive = (edge: Edge): boolean => edge.entry === undefined && [top, ...seen].includes(callerOf(edge)!)
      const all = this.incoming(top)
      const limit = maxPaths(seen.length)
      // Past the limit only the first caller is followed, so the others need not be looked at.
      const edges = frames.length >= maxFrames
        ? []
        : (found.length < limit ? all : all.slice(0, 8)).filter((edge) => !isRecursive(edge))
      if (entry !== undefined) found.push({ frames, top, whole: true, entry })
      else if (edges.length === 0) found.push({ frames, top, whole: all.every((edge) => callerOf(edge) === top) })
      for (const [index, edge] of edges.entries()) {
        if ((index > 0 || entry !== undefined) && found.length >= limit) break
        if (edge.entry) {
          found.push({ frames: [...frames, ...edge.frames], top: edge.entry.at, whole: true, entry: edge.entry })
        } else climb([...frames, ...edge.frames], callerOf(edge), [...seen, top])
      }
    }
    climb([], start, [])
    return this.stacks.set(start, found).get(start)!
  }

  /** The frames by which the project's own decorators call a function. */
  private decorations(self: Fn): Array<Frame> {
    return self.decorators.toReversed().flatMap((decorator) =>
      this.values.functions(decorator).flatMap((wrapper) => this.invocations(wrapper, 0, 0)[0]?.frames ?? [])
    )
  }

  /** How a library calls a function that it is given. */
  private throughLibrary(call: Call, callback: Fn): Edge {
    const role = registeredRole(this.program, this.values, call)
    return role
      ? { frames: [], entry: { ...role, at: callback, registration: call } }
      : { frames: [{ call, callback }] }
  }

  /** Where a function calls its parameter, itself or by passing it on. `during` is false if it only does so later. */
  private invocations(self: Fn, which: number | string, depth: number): Array<Edge & { readonly during: boolean }> {
    const param = typeof which === "number"
      ? explicitParams(self)[which]
      : self.params.find(({ name }) => name === which)
    const reads = param && depth < 3 ? this.program.own(self, param.name)?.reads.slice(0, 8) ?? [] : []
    return reads.flatMap((read) => {
      const call = read.parent
      if (call?.kind !== "Call") return []
      const isCallee = call.callee === read
      const targets = isCallee ? [] : this.targets(call).slice(0, 3)
      const role = isCallee || targets.length > 0 ? undefined : registeredRole(this.program, this.values, call)
      if (role !== undefined) {
        return inspects.test(nameOf(call))
          ? []
          : [{ frames: [], entry: { ...role, at: self, registration: call }, during: false }]
      }
      const inner = targets.length > 0
        ? targets.flatMap((callee) =>
          this.invocations(callee, call.args.indexOf(read), depth + 1).map((edge) =>
            edge.during ? { ...edge, frames: [...edge.frames, { call, callee }] } : edge
          )
        )
        : !isCallee && (inspects.test(nameOf(call)) || call.parent?.kind === "Assign")
        ? []
        : [{ frames: [{ call }], during: true }]
      const outer = enclosing(call, "Function")!
      if (outer === self) return inner
      // It is called in an inner function: a callback, such as a Promise's, or a closure that is returned.
      const lifted = outer.parent?.kind === "Call" ? this.throughLibrary(outer.parent, outer) : { frames: [] }
      return inner.map((edge) =>
        edge.during ? { ...lifted, frames: [...edge.frames, ...lifted.frames], during: lifted.frames.length > 0 } : edge
      )
    })
  }

  private build(): Map<Fn, Array<Edge>> {
    const edges = new Map<Fn, Array<Edge>>()
    for (const call of this.program.all("Call")) {
      const targets = this.targets(call)
      for (const callee of targets) {
        const isQueued = nameOf(call) === "delay" && callee.name !== "delay" && callee.decorators.length > 0
        push(
          edges,
          callee,
          isQueued
            ? { frames: [], entry: { kind: "worker", ends: "task", at: callee, registration: call } }
            : { frames: [{ call, callee }] }
        )
      }
      if (targets.length === 0 && inspects.test(nameOf(call))) continue
      const records = [...call.args, call.named].filter((argument) => argument?.kind === "Record")
      const given: Array<readonly [number | string, Node]> = [
        ...call.args.entries(),
        ...records.flatMap(({ keys, values }) => values.map((value, index) => [keys[index] ?? "", value] as const))
      ]
      for (const [which, argument] of given) {
        if (!["Function", "Name", "Member", "Call"].includes(argument.kind)) continue
        if (argument.kind === "Name" && this.program.binding(argument)?.param) continue
        for (const self of this.values.functions(argument)) {
          const found = targets.slice(0, 3).flatMap((callee) =>
            this.invocations(callee, which, 0).map(({ during, entry, frames }): Edge =>
              during
                ? { frames: [...frames, { call, callee }] }
                : entry
                ? { frames, entry: frames.length === 0 ? { ...entry, at: self } : entry }
                : { frames }
            )
          )
          // A function of the project that never calls it has only stored it, unless it came in a record of options.
          const isUntraced = found.length === 0 && (targets.length === 0 || (typeof which === "string" && !call.named))
          for (const edge of isUntraced ? [this.throughLibrary(call, self)] : found.slice(0, 3)) push(edges, self, edge)
        }
      }
    }
    return edges
  }
}
