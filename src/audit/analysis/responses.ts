/** What the code does with a response: whether it looks at the status, and where it decodes the body. */
import { enclosing, nameOf, type Node, type Of, wordsOf } from "../syntax/tree.js"
import { type Code, option, type Site } from "./calls.js"
import type { Thrown } from "./catching.js"
import { anyCaller } from "./Evaluator.js"
import { flatten, type Flow, flowOf, resultOf } from "./flow.js"

export interface Decode {
  readonly call: Of<"Call">
  readonly thrown: Thrown
}

export interface Handling {
  /** Where the status is read. */
  readonly checks: ReadonlyArray<Node>
  /** Where a response arrives whose status nothing reads, and whether it is dropped whole. */
  readonly unchecked: ReadonlyArray<{ readonly at: Node; readonly dropped: boolean }>
  readonly decodes: ReadonlyArray<Decode>
  /** The fields that are read from the decoded body, at any depth. */
  readonly fields: ReadonlyArray<Of<"Member" | "Index">>
}

const statusMember = /^(?:ok|status|statusCode|status_code|raise_for_status|is_success|is_error|code|getcode)$/
const harmless = /^(?:log|debug|info|warn|warning|error|print|len|str|isinstance|stringify)$/

const isParse = (call: Of<"Call">): boolean =>
  call.callee.kind === "Member" &&
  /^(?:JSON\.parse|\w*json\.loads?)$/.test(`${nameOf(call.callee.object)}.${call.callee.name}`)

/** Follows a body through its fields and conversions to where it is parsed. */
export const decodesFrom = (code: Code, flow: Flow, jsonThrows: Thrown, depth: number = 0): Array<Decode> =>
  flatten(flow).flatMap(({ members, passed }) => [
    ...passed.filter(isParse).map((call): Decode => ({ call, thrown: "decode" })),
    ...members.flatMap((member): Array<Decode> => {
      const [name, result] = [nameOf(member), resultOf(member)]
      if (name === "json" && result.kind === "Call") return [{ call: result, thrown: jsonThrows }]
      if (statusMember.test(name) || name === "headers" || depth >= 7) return []
      const inner = decodesFrom(code, flowOf(code, result), jsonThrows, depth + 1)
      return name === "decode" && result.kind === "Call" && !wordsOf(result).includes("errors")
        ? [...inner, { call: result, thrown: "binary" }]
        : inner
    })
  ])

const fieldsFrom = (code: Code, start: Node, depth: number = 0): Array<Of<"Member" | "Index">> =>
  flatten(flowOf(code, start)).flatMap(({ members }) =>
    members.flatMap((member) => [member, ...depth < 2 ? fieldsFrom(code, resultOf(member), depth + 1) : []])
  )

/** Many services report failure in the body, and code that reads it there has no need of the status. */
const readsVerdict = (code: Code, flow: Flow): boolean =>
  decodesFrom(code, flow, "decode").some(({ call }) =>
    flatten(flowOf(code, call)).some(({ members }) =>
      members.some((member) =>
        /(?:^| )(?:ok|success|errors?|status|errcode|code)(?: |$)/.test(
          nameOf(member) === "get" ? wordsOf(resultOf(member)) : nameOf(member)
        )
      )
    )
  )

const uncheckedIn = (code: Code, flow: Flow): Handling["unchecked"] => {
  const isChecked = flow.escapes || flow.members.some((member) => statusMember.test(nameOf(member))) ||
    flow.passed.some((call) => !harmless.test(nameOf(call)) && !isParse(call))
  if (isChecked) return []
  const dropped = flow.members.length === 0
  if (flow.onward.length === 0) return readsVerdict(code, flow) ? [] : [{ at: flow.at, dropped }]
  const callers = flow.onward.flatMap((onward) => uncheckedIn(code, onward))
  // When no caller checks, the one place to do it is the wrapper.
  return callers.length > 1 && callers.length >= flow.onward.length &&
      flow.onward.every((onward) => uncheckedIn(code, onward).length > 0)
    ? [{ at: flow.at, dropped: false }]
    : callers
}

const checksByItself = (code: Code, site: Site): boolean =>
  site.library.throwsOnStatus || site.library.stack === "open-autonomy" ||
  option(code, site, anyCaller, ["raise_for_status", "event_hooks", "throwOnError"]).some(({ kind }) =>
    kind !== "Unknown"
  ) ||
  (/node:http|effect-http/.test(site.library.stack) &&
    /status/i.test(wordsOf(enclosing(site.call, "Function") ?? site.call) + site.path))

export const handlingOf = (code: Code, site: Site): Handling => {
  const flow = flowOf(code, site.call)
  const checks = flatten(flow).flatMap(({ members }) => members.filter((member) => statusMember.test(nameOf(member))))
  const decodes = site.library.stack === "effect-http"
    ? []
    : decodesFrom(code, flow, site.library.stack === "requests" ? "requestsDecode" : "decode")
  const bodies = site.library.stack === "axios"
    ? flatten(flow).flatMap(({ members }) => members.filter((member) => nameOf(member) === "data"))
    : decodes.filter(({ thrown }) => thrown !== "binary").map(({ call }) => call)
  return {
    checks,
    unchecked: checksByItself(code, site)
      ? []
      : site.library.stack === "node:http"
      ? [{ at: site.call, dropped: false }]
      : uncheckedIn(code, flow),
    decodes,
    fields: [...bodies, ...flow.passed.filter((call) => nameOf(call) === "process_response")].slice(0, 20).flatMap((
      body
    ) => fieldsFrom(code, body))
  }
}
