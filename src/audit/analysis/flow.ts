/** Follows a value forward, through variables, callbacks, arguments and returns, to each thing that is done with it. */
import { callOf, enclosing, firstAfter, nameOf, type Node, type Of } from "../syntax/tree.js"
import type { Code } from "./calls.js"
import { explicitParams } from "./Evaluator.js"

export interface Flow {
  /** Where the value appears in this function. */
  readonly at: Node
  /** The fields and methods that are read from it. */
  readonly members: Array<Of<"Member" | "Index">>
  /** The library calls that it is passed to. */
  readonly passed: Array<Of<"Call">>
  /** Whether it is stored, or goes somewhere that cannot be followed. */
  escapes: boolean
  /** Whether it is itself the condition of an `if`. */
  tested: boolean
  /** The same in each caller that it is returned to. */
  readonly onward: Array<Flow>
}

const maxDepth = 5
const maxCallers = 1000
const maxSteps = 20_000
const transparent =
  /^(?:cast|resolve|race|wait_for|timeout\w*|to_thread|(?:first|last)ValueFrom|shield|scoped|retry|pRetry)$/

/** What the flows from one start have in common. */
interface Walk {
  /** The calls that the value has been returned to. */
  readonly returnedTo: Set<Node>
  steps: number
}

export const flowOf = (
  code: Code,
  at: Node,
  depth: number = 0,
  walk: Walk = { returnedTo: new Set(), steps: 0 }
): Flow => {
  const { graph, program } = code
  const flow: Flow = { at, members: [], passed: [], escapes: false, tested: false, onward: [] }
  const seen = new Map<number | undefined, Set<Node>>()
  /** The call by which the value entered each function, which is where that function returns it to. */
  const entered = new Map<Node | undefined, Of<"Call">>()
  const escape = (): void => void (flow.escapes = true)

  const intoParam = (
    self: Of<"Function">,
    call: Of<"Call">,
    which: number | string,
    slot: number | undefined
  ): void => {
    const param = typeof which === "number"
      ? explicitParams(self)[which]
      : self.params.find(({ name }) => name === which)
    entered.set(self, call)
    for (const read of param ? program.own(self, param.name)?.reads ?? [] : []) follow(read, slot)
  }

  const returned = (self: Of<"Function"> | undefined, slot: number | undefined): void => {
    if (entered.has(self)) return follow(entered.get(self)!, slot)
    const all = self ? graph.incoming(self) : []
    const edges = all.filter(({ entry }) => entry === undefined)
    const start = all[0]?.entry?.registration
    // Nothing takes the result of a task that is started and forgotten.
    if (edges.length === 0 && start?.parent?.kind === "Block" && /^(?:add_task|submit|spawn)$/.test(nameOf(start))) {
      return
    }
    // An Effect gives its result to whatever runs it, and `map` gives it in a list.
    const isWrapped = /^(?:gen|fn\w*|map|flatMap)$/.test(nameOf(self?.parent))
    if (edges.length === 0 || isWrapped || depth >= maxDepth || slot !== undefined) return escape()
    if (self?.parent?.kind === "Call" && self.parent.callee !== self) return follow(self.parent, undefined)
    for (const call of edges.slice(0, maxCallers).map(({ frames }) => frames.at(-1)!.call)) {
      if (!walk.returnedTo.has(call) && walk.returnedTo.add(call)) flow.onward.push(flowOf(code, call, depth + 1, walk))
    }
    if (flow.onward.length === 0) escape()
  }

  const argument = (self: Node, call: Of<"Call">, which: number | string, slot: number | undefined): void => {
    const targets = graph.targets(call)
    if (transparent.test(nameOf(call)) && targets.length === 0) {
      return follow(call, nameOf(call) === "race" ? undefined : slot)
    }
    if (/^(?:all|gather)$/.test(nameOf(call))) return follow(call, slot ?? call.args.indexOf(self))
    for (const target of targets) intoParam(target, call, which, slot)
    if (targets.length === 0) flow.passed.push(call)
  }

  const assigned = (assign: Of<"Assign">, slot: number | undefined): void => {
    const binding = assign.target.kind === "Name" ? program.binding(assign.target) : undefined
    if (binding === undefined) return escape()
    const first = binding.assigns.length > 8 ? firstAfter(binding.reads, assign) : 0
    for (const read of binding.reads.slice(first, first + (binding.assigns.length > 8 ? 20 : 200))) {
      if (program.reaching(read, binding).assigns.includes(assign)) follow(read, slot)
    }
    follow(assign, slot)
  }

  /** With a `slot`, the node is a list that has the value at that index. */
  const follow = (self: Node, slot: number | undefined): void => {
    const { parent } = self
    const visited = seen.get(slot) ?? seen.set(slot, new Set()).get(slot)!
    if (parent === undefined || visited.has(self)) return
    visited.add(self)
    if (++walk.steps > maxSteps) return escape()
    switch (parent.kind) {
      case "Await":
        return parent.yields ? escape() : follow(parent, slot)
      case "If":
        return parent.test === self ? void (flow.tested = true) : follow(parent, slot)
      case "Not":
        return void (flow.tested = true)
      case "Binary":
        return parent.op === "||" || parent.op === "&&" ? follow(parent, slot) : undefined
      case "List":
        return follow(parent, parent.items.indexOf(self))
      case "Assign":
        return assigned(parent, slot)
      case "Index":
        if (parent.object !== self) return
        if (slot === undefined) return void flow.members.push(parent)
        return parent.index.kind !== "Literal" || parent.index.value === slot ? follow(parent, undefined) : undefined
      case "Member": {
        const call = callOf(parent)
        if (call && /^(?:catch|finally)$/.test(parent.name)) return follow(call, slot)
        if (call && parent.name === "then") {
          const [callback] = call.args[0] ? code.values.functions(call.args[0]) : []
          return callback ? intoParam(callback, call, 0, slot) : escape()
        }
        return slot === undefined && parent.name !== "pipe" ? void flow.members.push(parent) : escape()
      }
      case "Call":
        return parent.callee === self ? escape() : argument(self, parent, parent.args.indexOf(self), slot)
      case "Record":
        return parent.parent?.kind === "Call" && parent.parent.named === parent
          ? argument(self, parent.parent, parent.keys[parent.values.indexOf(self)] ?? "", slot)
          : escape()
      case "Exit":
        return parent.how === "return" ? returned(enclosing(parent, "Function"), slot) : escape()
      case "Item":
      case "Spread":
      case "Other":
        return escape()
    }
  }

  follow(at, undefined)
  return flow
}

export const flatten = (flow: Flow): Array<Flow> => [flow, ...flow.onward.flatMap(flatten)]

/** The call of a method that was read, or else the field itself. */
export const resultOf = (member: Node): Node => callOf(member) ?? member
