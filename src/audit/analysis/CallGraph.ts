/** Who calls each function, directly or by being handed it. */
import { enclosing, moduleOf, nameOf, type Node, type Of } from "../syntax/tree.js"
import { type CallContext, type Evaluator, explicitParams, isMethod } from "./Evaluator.js"
import { type Program, push } from "./Program.js"

type Fn = Of<"Function">
type Call = Of<"Call">

/** One call that control passes through on its way out. */
export interface Frame {
  readonly call: Call
  /** The function that it calls. */
  readonly callee?: Fn
  /** Set when it hands the function to a library, which calls it. */
  readonly callback?: Fn
}

/** The way from a place up to where nothing known calls any further. */
export interface CallPath {
  /** The place itself first. */
  readonly frames: ReadonlyArray<Frame>
  /** The outermost function, or undefined for a module's own code. */
  readonly top: Fn | undefined
  /** False when it was cut short by a bound or by recursion. */
  readonly whole: boolean
}

export const contextOf = ({ frames }: CallPath): CallContext =>
  new Map(frames.flatMap(({ call, callee }) => callee ? [[callee, call] as const] : []))

const maxFrames = 14
const maxPaths = 60

/** Names that built-in types have too, so that a call of one says nothing of whose it is. */
const commonNames =
  /^(?:get|set|add|put|post|delete|update|run|send|call|read|write|close|start|stop|items|keys|values|append|pop|remove|join|find|filter|map|then|catch|json|text|format|load|save|create|execute|process|handle|request|fetch|search|info|error|next|__\w+__|constructor)$/

export class CallGraph {
  private edges = new Map<Fn, Array<ReadonlyArray<Frame>>>()
  private readonly program: Program
  private readonly values: Evaluator
  private readonly overrides = new Map<Fn, Array<Fn>>()
  private readonly methods = new Map<string, Array<Fn>>()

  constructor(program: Program, values: Evaluator) {
    this.program = program
    this.values = values
    for (const method of program.all("Function").filter(isMethod)) {
      push(this.methods, method.name, method)
      for (const base of values.ancestry(enclosing(method, "Class")!).slice(1)) {
        for (
          const { value } of base.kind === "Definition" && base.node.kind === "Class"
            ? program.field(base.node, method.name)
            : []
        ) {
          if (value.kind === "Function") push(this.overrides, value, method)
        }
      }
    }
    // The second pass knows what each parameter is passed, and so finds the methods of objects that are handed around.
    for (let pass = 0; pass < 2; pass++) {
      const edges = this.edges = this.build()
      values.callers = (self) =>
        edges.get(self)?.flatMap((frames) => frames.length === 1 && frames[0]!.callee ? frames[0]!.call : []) ?? []
      values.forget()
    }
  }

  /** The project's functions that a call may run. */
  targets(call: Call): Array<Fn> {
    const { callee } = call
    if (callee.kind === "Name" && this.program.binding(callee)?.param) return []
    const found = this.values.of(callee)
    const direct = found.flatMap((value) => {
      if (value.kind !== "Definition") return []
      const own = value.node.kind === "Class"
        ? ["__init__", "constructor"].flatMap((name) => this.values.member(value, name))
        : [value]
      return own.flatMap((each) => each.kind === "Definition" && each.node.kind === "Function" ? each.node : [])
    })
    if (direct.length > 0) {
      return callee.kind === "Member" && nameOf(callee.object) !== "super"
        ? direct.flatMap((target) => [target, ...this.overrides.get(target) ?? []])
        : direct
    }
    const isOpen = found.length === 0 || found.some(({ kind }) => kind === "Unknown") ||
      found.some((value) => value.kind === "External" && value.path.includes("().context."))
    const namesakes = callee.kind === "Member" && isOpen && !commonNames.test(callee.name)
      ? this.methods.get(callee.name) ?? []
      : []
    return namesakes.length <= 6
      ? namesakes.filter((method) => moduleOf(method).language === moduleOf(call).language)
      : []
  }

  incoming(self: Fn): ReadonlyArray<ReadonlyArray<Frame>> {
    return this.edges.get(self) ?? []
  }

  /** The frames by which the project's own decorators call a function. */
  decorations(self: Fn): Array<Frame> {
    return self.decorators.toReversed().flatMap((decorator) =>
      this.values.functions(decorator).flatMap((wrapper) => this.invocations(wrapper, 0, 0)[0] ?? [])
    )
  }

  paths(call: Call): Array<CallPath> {
    const found: Array<CallPath> = []
    const climb = (frames: ReadonlyArray<Frame>, top: Fn | undefined, seen: ReadonlyArray<Fn>): void => {
      const inner = top ? [...frames, ...this.decorations(top)] : frames
      const all = top ? this.incoming(top) : []
      const ways = all.filter((way) =>
        ![top, ...seen].includes(enclosing(way.at(-1)!.call, "Function")) ||
        enclosing(way.at(-1)!.call, "Function") === undefined
      )
      if (ways.length === 0 || inner.length >= maxFrames) {
        return void found.push({
          frames: inner,
          top,
          whole: ways.length === 0 && !all.some((way) => enclosing(way.at(-1)!.call, "Function") !== top)
        })
      }
      // Each direct caller gets at least one path, however many the first ones have.
      for (const [index, way] of ways.entries()) {
        if (index === 0 || found.length < (seen.length < 3 ? 4 * maxPaths : maxPaths)) {
          climb([...inner, ...way], enclosing(way.at(-1)!.call, "Function"), [...seen, top!])
        }
      }
    }
    climb([{ call }], enclosing(call, "Function"), [])
    return found
  }

  /** Where a function calls its parameter, itself or by passing it on. */
  private invocations(self: Fn, which: number | string, depth: number): Array<Array<Frame>> {
    const param = typeof which === "number"
      ? explicitParams(self)[which]
      : self.params.find(({ name }) => name === which)
    const reads = param && depth < 3 ? this.program.own(self, param.name)?.reads ?? [] : []
    return reads.flatMap((read) => {
      const call = read.parent
      if (call?.kind !== "Call") return []
      const targets = call.callee === read ? [] : this.targets(call)
      const inner = targets.flatMap((target) =>
        this.invocations(target, call.args.indexOf(read), depth + 1).map((
          frames
        ) => [...frames, { call, callee: target }])
      )
      const ways = targets.length > 0
        ? inner
        : /^(?:wraps|isinstance|callable|getattr|iscoroutinefunction|signature)$/.test(nameOf(call))
        ? []
        : [[{ call }]]
      // It may be called in a callback inside the function, such as a Promise's.
      const outer = enclosing(call, "Function")
      const lift = outer !== self && outer?.parent?.kind === "Call" ? [{ call: outer.parent, callback: outer }] : []
      return ways.map((frames) => [...frames, ...lift])
    })
  }

  private build(): Map<Fn, Array<ReadonlyArray<Frame>>> {
    const edges = new Map<Fn, Array<ReadonlyArray<Frame>>>()
    for (const call of this.program.all("Call")) {
      const targets = this.targets(call)
      for (const callee of targets) push(edges, callee, [{ call, callee }])
      const record = call.named ?? call.args.find((argument) => argument.kind === "Record")
      const callback: Array<readonly [number | string, Node]> = [
        ...call.args.entries(),
        ...record?.values.map((value, index) => [record.keys[index] ?? "", value] as const) ?? []
      ]
      for (const [which, argument] of callback) {
        if (
          !["Function", "Name", "Member"].includes(argument.kind) ||
          (argument.kind === "Name" && this.program.binding(argument)?.param)
        ) continue
        for (const self of this.values.functions(argument)) {
          const ways = targets.flatMap((callee) =>
            this.invocations(callee, which, 0).map((frames) => [...frames, { call, callee }])
          )
          for (const way of ways.length > 0 ? ways.slice(0, 3) : [[{ call, callback: self }]]) push(edges, self, way)
        }
      }
    }
    return edges
  }
}
