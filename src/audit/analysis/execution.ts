/** Runs a piece of code in the abstract, under one scenario, to see what it can reach and how it can end. */
import { ancestors, childrenOf, firstAfter, nameOf, type Node, type Of } from "../syntax/tree.js"
import type { Code } from "./calls.js"
import { Conditions, type Scenario } from "./conditions.js"

export interface Execution {
  readonly reached: ReadonlySet<Node>
  /** The `return`, `throw`, `break` and `continue` statements by which it can leave, and calls that do the same. */
  readonly exits: ReadonlyArray<{ readonly how: Of<"Exit">["how"]; readonly at: Node }>
  /** Whether it can run on past its end. */
  readonly continues: boolean
}

/** A longer run is cut short, and taken to go on. */
const maxSteps = 1000

const execute = (code: Code, pieces: Iterable<Node>, scenario: Scenario): Execution => {
  const conditions = new Conditions(code, scenario)
  const reached = new Set<Node>()
  let exits: Array<Execution["exits"][number]> = []
  const exit = (how: Of<"Exit">["how"], at: Node): false => (exits.push({ how, at }), false)

  const visit = (self: Node | undefined): boolean => {
    if (self === undefined || self.kind === "Function" || reached.add(self).size > maxSteps) return true
    if (self.kind === "If") {
      visit(self.test)
      const answer = conditions.decide(self.test)
      return [answer !== false && visit(self.yes), answer !== true && visit(self.no)].includes(true)
    }
    if (self.kind === "Binary" && (self.op === "&&" || self.op === "||")) {
      if (visit(self.left) && conditions.decide(self.left) !== (self.op === "||")) visit(self.right)
      return true
    }
    if (self.kind === "Loop") {
      const before = exits.length
      childrenOf(self).forEach(visit)
      exits = exits.filter(({ how }, index) => index < before || how === "return" || how === "throw")
      return true
    }
    // The handlers of an inner `try` are for other errors.
    if (self.kind === "Try") return [visit(self.body), visit(self.after)].every(Boolean)
    if (!childrenOf(self).every(visit)) return false
    if (self.kind === "Exit") {
      return exit(
        self.how === "return" && nameOf(self.value) === "reject" && self.value!.kind === "Call" &&
          self.value!.callee.kind === "Member"
          ? "throw"
          : self.how,
        self
      )
    }
    if (self.kind !== "Call") return true
    if (
      nameOf(self) === "raise_for_status" && (scenario.status ?? 0) >= 400 && (scenario.reads?.has(self.callee) ?? true)
    ) return exit("throw", self)
    return /^(?:exit|abort)$/.test(nameOf(self)) && !/ontroller/.test(nameOf(childrenOf(self.callee)[0]))
      ? exit("return", self)
      : true
  }

  for (const piece of pieces) if (!visit(piece)) return { reached, exits, continues: false }
  return { reached, exits, continues: true }
}

export const run = (code: Code, body: Node, scenario: Scenario): Execution => execute(code, [body], scenario)

/** The statement that a node is in, and those that follow it to the end of its function or of its loop's body. */
function* onwardFrom(start: Node): Generator<Node> {
  const all = ancestors(start)
  const first = all.findIndex(([parent]) => parent.kind === "Block")
  yield all[first]?.[1] ?? all.at(-1)?.[0] ?? start
  for (const [parent, child] of first === -1 ? [] : all.slice(first)) {
    if (parent.kind === "Loop") return
    if (parent.kind === "Try" && parent.after !== child) yield parent.after
    if (parent.kind !== "Block") continue
    const next = firstAfter(parent.items, child) + 1
    yield* parent.items.slice(next, next + 40)
  }
}

export const runFrom = (code: Code, start: Node, scenario: Scenario): Execution =>
  execute(code, onwardFrom(start), scenario)
