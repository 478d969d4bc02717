/** Decides the tests that code makes of a failure, such as `status === 404` or `isinstance(error, Timeout)`. */
import { STATUS_CODES } from "node:http"
import { nameOf, type Node, type Of, within, wordsOf } from "../syntax/tree.js"
import type { Code } from "./calls.js"
import { matchesAny, type Thrown } from "./errors.js"
import { returnsOf } from "./Evaluator.js"
import { defined } from "./values.js"

/** What has happened to a request. */
export interface Scenario {
  /** Null when no response came. */
  readonly status: number | null | undefined
  /** The error that is being handled, if any. */
  readonly thrown?: Thrown | undefined
  /** The reads of this response's status. Without them, every read of a status is taken to be of this one. */
  readonly reads?: ReadonlySet<Node> | undefined
}

export const scenarioOf = (thrown: Thrown): Scenario => ({
  thrown,
  status: thrown.kind === "status" || thrown.kind === "raised" ? thrown.status : null
})

/** Undefined when it could go either way. */
type Answer = boolean | undefined

/** The arguments of the project's own predicates that are being looked into. */
type Arguments = ReadonlyMap<unknown, Node>

const statusByName = new Map(
  Object.entries(STATUS_CODES).map(([status, text]) => [text!.replace(/\W/g, "").toLowerCase(), Number(status)])
)

const comparisons: Readonly<Record<string, (a: number, b: number) => boolean>> = {
  "==": (a, b) => a === b,
  "!=": (a, b) => a !== b,
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b
}

const not = (answer: Answer): Answer => answer === undefined ? undefined : !answer

/** Whether an expression is the text of an error, such as `str(error).lower()` or `error.message`. */
export const isErrorText = (code: Code, self: Node, depth: number = 0): boolean =>
  within(self).some((part) => {
    if (part.kind !== "Name") return false
    const [first] = code.program.binding(part)?.assigns.filter(({ order }) => order! < part.order!).slice(-1) ?? []
    if (first?.value.kind !== "Caught") {
      return depth < 2 && first !== undefined && isErrorText(code, first.value, depth + 1)
    }
    const use = part.parent!
    return use.kind === "Template" || /^(?:str|repr|String|message|args|toString)$/.test(nameOf(use))
  })

/** The texts that a test looks for in an error's message. Undefined if it is no such test. */
export const soughtInMessage = (code: Code, test: Node): string | undefined => {
  if (test.kind === "Binary" && /^(?:not )?in$/.test(test.op)) {
    return isErrorText(code, test.right) ? code.values.texts(test.left).join(" ") : undefined
  }
  if (test.kind !== "Call" || test.callee.kind !== "Member") return undefined
  if (
    /^(?:includes|match|startsWith|startswith|endsWith|endswith)$/.test(test.callee.name) &&
    isErrorText(code, test.callee.object)
  ) {
    return code.values.texts(test.args[0]).join(" ")
  }
  return /^(?:test|search|match)$/.test(test.callee.name) && test.args.some((argument) => isErrorText(code, argument))
    ? ""
    : undefined
}

/** Whether a failure's message or code may hold a text. */
const mayMention = ({ status, thrown }: Scenario, text: string): boolean =>
  text === "" || thrown?.kind === "raised" && !status ||
  (thrown?.kind === "timeout"
    ? /time|abort/i.test(text)
    : thrown?.kind === "connection"
    ? /conn|network|socket|fetch|reset|refused|ENOTFOUND|EAI_|EPIPE|TypeError/i.test(text)
    : typeof status === "number" &&
      (text.includes(String(status)) || /http|status|response|api/i.test(text) ||
        (status >= 500
          ? /server|internal|unavailable|overload/i
          : status === 429
          ? /rate|many|throttl|quota/i
          : status === 404
          ? /not.?found|no.?such/i
          : /forbid|denied/i).test(text)))

export class Conditions {
  private readonly code: Code
  private readonly scenario: Scenario

  constructor(code: Code, scenario: Scenario) {
    this.code = code
    this.scenario = scenario
  }

  decide(test: Node, given: Arguments = new Map()): Answer {
    const sought = this.scenario.thrown && soughtInMessage(this.code, test)
    if (sought !== undefined) {
      return mayMention(this.scenario, sought) ? undefined : test.kind === "Binary" && test.op === "not in"
    }
    switch (test.kind) {
      case "Not":
        return not(this.decide(test.value, given))
      case "Binary":
        return this.binary(test, given)
      case "Call":
        return this.call(test, given)
      case "Name": {
        const value = this.valueOf(test, given)
        return value && this.decide(value, new Map([...given, [value, value]]))
      }
      case "Member":
        return this.flag(test)
      default:
        return undefined
    }
  }

  private isOwn(read: Node): boolean {
    return this.scenario.reads?.has(read) ?? true
  }

  /** The one expression that a name stands for. */
  private valueOf(name: Of<"Name">, given: Arguments): Node | undefined {
    const binding = this.code.program.binding(name)
    if (binding === undefined || given.size > 8) return undefined
    const { assigns } = this.code.program.reaching(name, binding)
    const value = given.get(binding.param) ?? (assigns.length === 1 ? assigns[0]!.value : undefined)
    return given.has(value) ? undefined : value
  }

  private flag(self: Of<"Member">): Answer {
    const { status, thrown } = this.scenario
    if (status === undefined || !this.isOwn(self)) return undefined
    if (thrown !== undefined) {
      return self.name === "response" && thrown.kind !== "raised" && status === null ? false : undefined
    }
    const [least, most] = {
      ok: [200, 399],
      is_success: [200, 299],
      is_error: [400, 599],
      is_client_error: [400, 499],
      is_server_error: [500, 599],
      is_redirect: [300, 399]
    }[self.name] ?? []
    return least === undefined || status === null ? undefined : status >= least && status <= most!
  }

  /** The number that an expression derives from the status. NaN when there is no status, and undefined for any other expression. */
  private observed(self: Node, given: Arguments): number | undefined {
    const { status } = this.scenario
    if (status === undefined) return undefined
    if (self.kind === "Name") {
      const value = this.valueOf(self, given)
      return value && this.observed(value, new Map([...given, [value, value]]))
    }
    if (self.kind === "Binary") {
      const left = this.observed(self.left, given)
      return self.op === "||"
        ? left
        : /^\/\/?$/.test(self.op) && left !== undefined
        ? Math.floor(left / (this.constant(self.right) ?? NaN))
        : undefined
    }
    if (self.kind === "Call") {
      if (nameOf(self) === "getattr") return /\bstatus/.test(wordsOf(self)) ? status ?? NaN : undefined
      return this.observed(
        /^(?:floor|trunc|int|Number)$/.test(nameOf(self)) && self.args[0] ? self.args[0] : self.callee,
        given
      )
    }
    return self.kind === "Member" &&
        /^(?:status|status_code|statusCode|http_status|httpStatusCode|code|getcode)$/.test(self.name) &&
        this.isOwn(self)
      ? status ?? NaN
      : undefined
  }

  /** A status as code writes it: `404`, `HTTPStatus.NOT_FOUND` or `status.HTTP_404_NOT_FOUND`. */
  private constant(self: Node): number | undefined {
    const name = nameOf(self.kind === "Member" && self.name === "value" ? self.object : self)
    const numbers = this.code.values.of(self).map((value) => value.kind === "Const" ? value.value : undefined)
    return numbers.length === 1 && typeof numbers[0] === "number"
      ? numbers[0]
      : Number(/^HTTP_(\d{3})/.exec(name)?.[1]) || statusByName.get(name.replaceAll("_", "").toLowerCase())
  }

  private isMember(element: Node, collection: Node, given: Arguments): Answer {
    const status = this.observed(element, given)
    if (status === undefined) return undefined
    const values = this.code.values.of(collection)
    const construction = values[0]?.kind === "External" ? values[0].constructions[0]?.call : undefined
    if (construction && nameOf(construction) === "range") {
      const [from, to] = construction.args.map((bound) => this.constant(bound))
      return from === undefined || to === undefined ? undefined : status >= from && status < to
    }
    const [list] = defined(construction?.args[0] ? this.code.values.of(construction.args[0]) : values, "List")
    const members = list?.items.map((item) => this.constant(item))
    return members?.includes(status) ? true : members === undefined || members.includes(undefined) ? undefined : false
  }

  private binary(test: Of<"Binary">, given: Arguments): Answer {
    const { left, op, right } = test
    const { thrown } = this.scenario
    if (op === "&&" || op === "||") {
      const answers = [this.decide(left, given), this.decide(right, given)]
      return answers.includes(op === "||") ? op === "||" : answers.includes(undefined) ? undefined : op === "&&"
    }
    if (op === "instanceof") return thrown && matchesAny(this.code, [right], thrown)
    if (op === "in") return this.isMember(left, right, given)
    if (op === "not in") return not(this.isMember(left, right, given))
    const compare = comparisons[op]
    if (compare === undefined) return undefined
    // Python's `200 <= status < 300` is read from the left, and its first operator stands for both.
    if (left.kind === "Binary" && /^<=?$/.test(left.op) && /^<=?$/.test(op)) {
      const [status, most] = [this.observed(left.right, given), this.constant(right)]
      return status === undefined || most === undefined ? undefined : this.binary(left, given) && status < most
    }
    if (
      thrown && /^[=!]=$/.test(op) && right.kind === "Literal" && typeof right.value === "string" &&
      /^(?:name|code|Code|_tag|message)$/.test(nameOf(left))
    ) {
      return mayMention(this.scenario, right.value) ? undefined : op === "!="
    }
    const [a, b] = [this.observed(left, given), this.observed(right, given)]
    if (a === undefined && b === undefined) return undefined
    const [x, y] = [a ?? this.constant(left), b ?? this.constant(right)]
    return x === undefined || y === undefined ? undefined : compare(x, y)
  }

  private call(test: Of<"Call">, given: Arguments): Answer {
    const { args: [first, second], callee } = test
    const { thrown } = this.scenario
    if (nameOf(test) === "isinstance" && second) return thrown && matchesAny(this.code, [second], thrown)
    if (callee.kind === "Member" && /^(?:includes|has)$/.test(callee.name) && first) {
      return this.isMember(first, callee.object, given)
    }
    if (nameOf(test) === "isAxiosError") {
      return thrown && "library" in thrown ? thrown.library?.stack === "axios" : undefined
    }
    const [predicate, ...others] = this.code.values.functions(callee)
    const results = predicate && others.length === 0 && !given.has(predicate) ? returnsOf(predicate) : []
    if (results.length !== 1) return undefined
    const passed = predicate!.params.slice(-test.args.length).flatMap((param, index) =>
      test.args[index] ? [[param, test.args[index]] as const] : []
    )
    return this.decide(results[0]!, new Map<unknown, Node>([...given, [predicate, test], ...passed]))
  }
}
