/** What the code does with a response that has an error status, when the library does not throw on one. */
import { ancestors, bodyOf, enclosing, memoize, nameOf, type Node, wordsOf } from "../syntax/tree.js"
import type { Code, Site } from "./calls.js"
import { leavesTrace, statusError } from "./catching.js"
import { Conditions } from "./conditions.js"
import type { Thrown } from "./errors.js"
import { type Execution, runFrom } from "./execution.js"
import { flatten, type Flow, flowOf, resultOf } from "./flow.js"
import { decodesFrom, isParse, statusMember } from "./responses.js"

export type StatusHandling =
  | { readonly kind: "thrown"; readonly at: Node; readonly thrown: Thrown }
  | { readonly kind: "handled" | "unknown"; readonly at: Node }
  /** The failure is seen, and comes back as an empty result with no trace. */
  | { readonly kind: "swallowed"; readonly at: Node }
  /** `callers` are set when none of a wrapper's callers looks at the status, and `at` is then in the wrapper. */
  | {
    readonly kind: "unchecked"
    readonly at: Node
    readonly how: "dropped" | "used" | "uncalled" | "tested"
    readonly callers?: ReadonlyArray<Node>
  }

/** Calls that show a value, or report on a promise, and decide nothing. */
const harmless = /^(?:log|debug|info|warn|warning|error|exception|print|len|str|isinstance|stringify|promise|format)$/

/** Many services report failure in the body, and code that reads it there has no need of the status. */
const readsVerdict = (code: Code, flow: Flow): boolean =>
  decodesFrom(code, flow, undefined).some(({ call }) =>
    flatten(flowOf(code, call)).some(({ members }) =>
      members.some((member) =>
        /(?:^| )(?:ok|success|errors?|status|errcode|code)(?: |$)/.test(
          nameOf(member) === "get" ? wordsOf(resultOf(member)) : nameOf(member)
        )
      )
    )
  )

/** Whether a read of the status goes somewhere that cannot be followed: into a result, or a test that is not understood. */
const isPassedOn = (code: Code, read: Node, understands: (test: Node) => boolean, depth: number = 0): boolean => {
  for (const [parent, child] of ancestors(read)) {
    if (parent.kind === "Block" || parent.kind === "Template") return false
    if (parent.kind === "If" && parent.test === child) return !understands(child)
    if (parent.kind === "Call" && parent.callee !== child && harmless.test(nameOf(parent))) return false
    if (parent.kind === "Assign") {
      const reads = parent.target.kind === "Name" && depth < 2 ? code.program.binding(parent.target)?.reads : undefined
      return reads?.slice(0, 20).some((next) => isPassedOn(code, next, understands, depth + 1)) ?? true
    }
    const isArgument = parent.kind === "Call" && parent.callee !== child
    const isInTest = ancestors(parent).some(([outer, inner]) => outer.kind === "If" && outer.test === inner)
    if (["Exit", "Loop", "Other"].includes(parent.kind) || (isArgument && !isInTest)) return true
  }
  return false
}

const isOtherSuccess = (self: Node): boolean =>
  self.kind === "Literal"
    ? [201, 202, 204].includes(self.value as number)
    : /created|accepted|no_?content/i.test(nameOf(self))

const isEmpty = (value: Node | undefined): boolean =>
  (value?.kind === "List" && value.items.length === 0) || (value?.kind === "Record" && value.keys.length === 0) ||
  (value?.kind === "Literal" && (value.value === "" || value.value === 0))

/** What one function's tests of the status come to. Undefined if the failure goes on as a success would. */
const testedIn = (
  code: Code,
  site: Site,
  flow: Flow,
  checks: ReadonlyArray<Node>,
  status: number
): StatusHandling | undefined => {
  const reads = new Set(checks)
  const at = checks.reduce((first, check) => check.order! < first.order! ? check : first)
  const bad = runFrom(code, at, { status, reads })
  // Code that waits for a 201 or a 204 may treat a 200 as it does a failure.
  const usual = runFrom(code, at, { status: 200, reads })
  const goesFurther = ({ reached }: Execution): boolean => [...reached].some((self) => !bad.reached.has(self))
  const others = goesFurther(usual) || ![...usual.reached].some(isOtherSuccess)
    ? []
    : [201, 202, 204].map((success) => runFrom(code, at, { status: success, reads }))
  const good = others.find(goesFurther) ??
    [usual, ...others].find(({ reached }) => reached.size !== bad.reached.size) ?? usual
  const onlyBad = [...bad.reached].filter((self) => !good.reached.has(self))
  const exits = bad.exits.filter((exit) => !good.exits.some(({ at }) => at === exit.at))
  const throwing = exits.find(({ how }) => how === "throw")?.at
  if (throwing !== undefined) {
    const thrown: Thrown = throwing.kind === "Exit" && throwing.value
      ? { kind: "raised", value: throwing.value, status }
      : statusError(site, status)
    return { kind: "thrown", at: throwing, thrown }
  }
  if (
    [...good.reached].some((self) =>
      !bad.reached.has(self) &&
      !ancestors(self).some(([parent, child]) => parent.kind === "If" && parent.test === child)
    )
  ) {
    const isHidden = exits.length > 0 && exits.every(({ at }) => at.kind === "Exit" && isEmpty(at.value)) &&
      !onlyBad.some(leavesTrace)
    return isHidden ? { kind: "swallowed", at: flow.at } : { kind: "handled", at }
  }
  const understands = (test: Node): boolean =>
    [status, 200].some((each) => new Conditions(code, { status: each, reads }).decide(test) !== undefined)
  const isReached = (check: Node): boolean => good.reached.has(check) || !bad.reached.has(check) && check === at
  if (
    checks.some((check) =>
      isReached(check) && nameOf(check) !== "raise_for_status" && isPassedOn(code, check, understands)
    )
  ) return { kind: "handled", at }
  const isUsedAfter = flow.members.some((member) =>
    !reads.has(member) && member.order! > at.order! && good.reached.has(member)
  )
  const reacts = onlyBad.some((self) =>
    self.kind === "Assign" || (self.kind === "Call" && !harmless.test(nameOf(self)))
  )
  return reacts || (onlyBad.length > 0 && !isUsedAfter && flow.onward.length === 0)
    ? { kind: "handled", at }
    : undefined
}

const follow = (code: Code, site: Site, flow: Flow, status: number): Array<StatusHandling> => {
  const checks = flow.members.filter((member) => statusMember.test(nameOf(member)))
  const tested = [...new Set(checks.map(bodyOf))].flatMap((body) =>
    testedIn(code, site, flow, checks.filter((check) => bodyOf(check) === body), status) ?? []
  )
  if (tested.length > 0) return [tested.find(({ kind }) => kind === "thrown") ?? tested[0]!]
  // A response of requests is false when its status is an error.
  if (flow.tested && site.library.stack === "requests") return [{ kind: "handled", at: flow.at }]
  if (flow.escapes || flow.passed.some((call) => !harmless.test(nameOf(call)) && !isParse(call))) {
    return [{ kind: "unknown", at: flow.at }]
  }
  if (flow.onward.length === 0) {
    const isUncalled = checks.some((check) => nameOf(check) === "raise_for_status" && resultOf(check) === check)
    const how = isUncalled ? "uncalled" : checks.length > 0 ? "tested" : flow.members.length === 0 ? "dropped" : "used"
    return [readsVerdict(code, flow) ? { kind: "unknown", at: flow.at } : { kind: "unchecked", at: flow.at, how }]
  }
  const callers = flow.onward.flatMap((onward) => follow(code, site, onward, status))
  // When no caller checks, the one place to do it is the wrapper.
  return callers.length > 1 && callers.every(({ kind }) => kind === "unchecked")
    ? [{
      kind: "unchecked",
      at: flow.at,
      how: "used",
      callers: callers.flatMap((caller) => caller.kind === "unchecked" && caller.callers || caller.at)
    }]
    : callers
}

/** A reply to a contract or ledger call has no body when its performative is an error, and reading one throws. */
const ofErrorReply = (flow: Flow): Array<StatusHandling> => {
  const members = flatten(flow).flatMap(({ members }) => members)
  const check = members.find((member) => nameOf(member) === "performative")
  const read = members.find((member) => /^(?:state|raw_\w+|body|transaction_\w+)$/.test(nameOf(member)))
  return [
    check
      ? { kind: "handled", at: check }
      : read
      ? { kind: "thrown", at: read, thrown: { kind: "shape" } }
      : { kind: "unknown", at: flow.at }
  ]
}

const mentionsIn = memoize((body: Node) => ({
  status: /status/i.test(wordsOf(body)),
  processing: /process_response|status_code/.test(wordsOf(body))
}))

/** For clients that give the response to a callback or a framework, where only a mention of the status can be seen. */
const byMention = ({ call, library }: Site, mention: "status" | "processing"): Array<StatusHandling> =>
  mentionsIn(enclosing(call, "Function") ?? call)[mention]
    ? [{ kind: "handled", at: call }]
    : [
      library.stack === "open-autonomy" || !call.args.some(({ kind }) => kind === "Function")
        ? { kind: "unknown", at: call }
        : { kind: "unchecked", at: call, how: "used" }
    ]

export const statusHandling = (code: Code, site: Site, flow: Flow, status: number): Array<StatusHandling> => {
  const { kind, stack } = site.library
  if (stack === "open-autonomy") {
    return kind === "sdk" ? ofErrorReply(flow) : byMention(site, "processing")
  }
  if (stack === "node:http" || stack === "request") return byMention(site, "status")
  // An Effect that is not yielded where it is made is given to other code, which may look at the status.
  if (site.library.lazy === "effect" && site.call.parent?.kind !== "Await") return [{ kind: "unknown", at: site.call }]
  return follow(code, site, flow, status)
}

/** Whether code that reads the parts of a streamed answer never looks for the one that holds an error. */
export const dropsStreamErrors = ({ call, path }: Site, flow: Flow): boolean =>
  path.startsWith("ai.stream") && !/\bonError\b/.test(wordsOf(call)) &&
  flatten(flow).some(({ members }) =>
    members.some((member) =>
      /^(?:full|text|partialObject)Stream$/.test(nameOf(member)) && member.parent?.kind === "Item" &&
      (nameOf(member) !== "fullStream" ||
        !/\berror\b/.test(wordsOf(ancestors(member).find(([parent]) => parent.kind === "Loop")![0])))
    ) &&
    !members.some((member) => /^(?:finishReason|text|object|consumeStream)$/.test(nameOf(member)))
  )
