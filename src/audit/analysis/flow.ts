/** Follows a value forward, through variables, callbacks, arguments and returns, to each thing that is done with it. */
import { enclosing, nameOf, type Node, type Of } from "../syntax/tree.js"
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
  /** The same in each caller that it is returned to. */
  readonly onward: Array<Flow>
}

const maxDepth = 5
const transparent = /^(?:cast|resolve|race|wait_for|timeout\w*|to_thread|shield|scoped|retry|pRetry)$/

export const flowOf = (code: Code, at: Node, depth: number = 0, seen: Set<Node> = new Set()): Flow => {
  const { graph, program } = code
  const flow: Flow = { at, members: [], passed: [], escapes: false, onward: [] }

  const intoParam = (self: Of<"Function">, which: number | string, slot: number | undefined): void => {
    const param = typeof which === "number"
      ? explicitParams(self)[which]
      : self.params.find(({ name }) => name === which)
    for (const read of param ? program.own(self, param.name)?.reads ?? [] : []) follow(read, slot)
  }

  const returned = (self: Of<"Function"> | undefined, slot: number | undefined): void => {
    const ways = self ? graph.incoming(self) : []
    if (ways.length === 0 || depth >= maxDepth || slot !== undefined) flow.escapes = true
    else if (self?.parent?.kind === "Call" && self.parent.callee !== self) follow(self.parent, undefined)
    else {
      for (const call of new Set(ways.slice(0, 60).map((way) => way.at(-1)!.call))) {
        flow.onward.push(flowOf(code, call, depth + 1, seen))
      }
    }
  }

  const argument = (self: Node, call: Of<"Call">, which: number | string, slot: number | undefined): void => {
    const targets = graph.targets(call)
    if (transparent.test(nameOf(call)) && targets.length === 0) {
      return follow(call, nameOf(call) === "race" ? undefined : slot)
    }
    if (/^(?:all|gather)$/.test(nameOf(call))) return follow(call, slot ?? call.args.indexOf(self))
    for (const target of targets) intoParam(target, which, slot)
    if (targets.length === 0) flow.passed.push(call)
  }

  /** With a `slot`, the node is a list that has the value at that index. */
  const follow = (self: Node, slot: number | undefined): void => {
    const { parent } = self
    if (parent === undefined || seen.has(self) || seen.add(self).size > 2000) return
    switch (parent.kind) {
      case "Await":
        return follow(parent, slot)
      case "If":
        return parent.test === self ? undefined : follow(parent, slot)
      case "Binary":
        return parent.op === "||" || parent.op === "&&" ? follow(parent, slot) : undefined
      case "List":
        return follow(parent, parent.items.indexOf(self))
      case "Assign": {
        const binding = parent.target.kind === "Name" ? program.binding(parent.target) : undefined
        if (binding === undefined) return void (flow.escapes = true)
        for (const read of binding.reads) {
          if (program.reaching(read, binding).assigns.includes(parent)) follow(read, slot)
        }
        return follow(parent, slot)
      }
      case "Index":
        if (parent.object !== self) return
        return slot === undefined
          ? void flow.members.push(parent)
          : parent.index.kind !== "Literal" || parent.index.value === slot
          ? follow(parent, undefined)
          : undefined
      case "Member": {
        const call = parent.parent?.kind === "Call" && parent.parent.callee === parent ? parent.parent : undefined
        if (call && /^(?:catch|finally)$/.test(parent.name)) return follow(call, slot)
        if (call && parent.name === "then") {
          return call.args[0]?.kind === "Function" ? intoParam(call.args[0], 0, slot) : void (flow.escapes = true)
        }
        return slot === undefined && parent.name !== "pipe"
          ? void flow.members.push(parent)
          : void (flow.escapes = true)
      }
      case "Call":
        return parent.callee === self ? undefined : argument(self, parent, parent.args.indexOf(self), slot)
      case "Record":
        return parent.parent?.kind === "Call" && parent.parent.named === parent
          ? argument(self, parent.parent, parent.keys[parent.values.indexOf(self)] ?? "", slot)
          : void (flow.escapes = true)
      case "Exit":
        return parent.how === "return" ? returned(enclosing(parent, "Function"), slot) : void (flow.escapes = true)
      case "Item":
      case "Spread":
      case "Other":
        return void (flow.escapes = true)
    }
  }

  follow(at, undefined)
  return flow
}

export const flatten = (flow: Flow): Array<Flow> => [flow, ...flow.onward.flatMap(flatten)]

/** The call of a method that was read, or else the field itself. */
export const resultOf = (member: Node): Node =>
  member.parent?.kind === "Call" && member.parent.callee === member ? member.parent : member
