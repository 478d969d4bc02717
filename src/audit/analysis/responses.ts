/** What the code does with a response's body: where it reads it, where it decodes it, and which fields it takes. */
import type { Library } from "../libraries/Library.js"
import { nameOf, type Node, type Of, wordsOf } from "../syntax/tree.js"
import type { Code, Site } from "./calls.js"
import type { Thrown } from "./errors.js"
import { flatten, type Flow, flowOf, resultOf } from "./flow.js"

export interface Decode {
  readonly call: Of<"Call">
  readonly thrown: Thrown
}

export interface Body {
  /** Where the body is read from the network. */
  readonly reads: ReadonlyArray<Node>
  readonly decodes: ReadonlyArray<Decode>
  /** The fields that are read from the decoded body, at any depth. */
  readonly fields: ReadonlyArray<Of<"Member" | "Index">>
}

export const statusMember =
  /^(?:ok|status|statusCode|status_code|raise_for_status|is_success|is_(?:\w+_)?error|code|getcode)$/

export const isParse = (call: Of<"Call">): boolean =>
  call.callee.kind === "Member" &&
  /^(?:JSON\.parse|\w*json\.loads?)$/.test(`${nameOf(call.callee.object)}.${call.callee.name}`)

/** Follows a body through its fields and conversions to where it is parsed. */
export const decodesFrom = (
  code: Code,
  flow: Flow,
  library: Library | undefined,
  seen: Set<Node> = new Set(),
  depth: number = 0
): Array<Decode> =>
  flatten(flow).flatMap(({ members, passed }) => [
    ...passed.filter(isParse).map((call): Decode => ({ call, thrown: { kind: "decode" } })),
    ...members.flatMap((member): Array<Decode> => {
      const [name, result] = [nameOf(member), resultOf(member)]
      if (name === "json" && result.kind === "Call") return [{ call: result, thrown: { kind: "decode", library } }]
      if (
        statusMember.test(name) || name === "headers" || depth >= 7 || seen.has(member) || seen.add(member).size > 500
      ) return []
      const inner = decodesFrom(code, flowOf(code, result), library, seen, depth + 1)
      return name === "decode" && result.kind === "Call" && !wordsOf(result).includes("errors")
        ? [...inner, { call: result, thrown: { kind: "binary" } }]
        : inner
    })
  ])

const fieldsFrom = (code: Code, start: Node, depth: number = 0): Array<Of<"Member" | "Index">> =>
  flatten(flowOf(code, start)).flatMap(({ members }) => members).slice(0, 40).flatMap((member) => [
    member,
    ...depth < 2 ? fieldsFrom(code, resultOf(member), depth + 1) : []
  ])

export const bodyUse = (code: Code, { library }: Site, flow: Flow): Body => {
  const members = flatten(flow).flatMap(({ members }) => members)
  const decodes = library.lazy === "effect" ? [] : decodesFrom(code, flow, library)
  const bodies = library.stack === "axios"
    ? members.filter((member) => nameOf(member) === "data")
    : decodes.filter(({ thrown }) => thrown.kind !== "binary").map(({ call }) => call)
  return {
    reads: members.filter((member) =>
      /^(?:json|text|blob|arrayBuffer|buffer|bytes|formData|body)$/.test(nameOf(member))
    ),
    decodes,
    fields: [...bodies, ...flow.passed.filter((call) => nameOf(call) === "process_response")]
      .slice(0, 20)
      .flatMap((body) => fieldsFrom(code, body))
  }
}
