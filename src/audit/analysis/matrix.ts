/** What happens to one call in each of the seven failure modes. */
import type { Mode, Outcome } from "../Report.js"
import { ancestors, contains, enclosing, moduleOf, nameOf, type Node, wordsOf } from "../syntax/tree.js"
import type { Code } from "./calls.js"
import { alwaysExits, isSilent, type Propagation, propagationsOf, type Thrown } from "./catching.js"
import type { Facts } from "./facts.js"
import { resultOf } from "./flow.js"

export const placeOf = (self: Node): string => `${moduleOf(self).file}:${self.line}`

const worstFirst: ReadonlyArray<Outcome["result"]> = [
  "crash",
  "hang",
  "wrong data",
  "swallowed",
  "unknown",
  "retried",
  "handled",
  "guarded"
]

const outcomeOf = (propagation: Propagation, { retries }: Facts): Outcome => {
  if (propagation.kind === "contained") return { result: "handled", at: placeOf(propagation.by) }
  if (propagation.kind === "caught") {
    const retried = retries.flat().some(({ handlers }) => handlers.some((handler) => handler === propagation.by))
    return {
      result: retried ? "retried" : isSilent(propagation.by) ? "swallowed" : "handled",
      at: placeOf(propagation.by)
    }
  }
  const { frames, top, whole } = propagation.path
  // A function that nothing here calls may be called, and guarded, from outside.
  const isEntry = top === undefined || /^(?:main|async_act|handle|on_send|run|act)$/.test(top.name)
  return { result: whole && isEntry ? "crash" : "unknown", at: placeOf(top ?? frames.at(-1)!.call) }
}

const worst = (outcomes: ReadonlyArray<Outcome>): Outcome =>
  outcomes.toSorted((a, b) => worstFirst.indexOf(a.result) - worstFirst.indexOf(b.result))[0] ??
    { result: "unknown", at: null }

/** Whether a field is read only after some test of the value, or in a way that cannot throw. */
const isCareful = (field: Facts["handling"]["fields"][number], mode: Mode): boolean =>
  (field.kind === "Member" && field.optional === true) ||
  (mode !== "nullData" &&
    (moduleOf(field).language === "python" ? resultOf(field) !== field : field.object.kind === "Name")) ||
  ancestors(field).some(([parent, child]) =>
    (parent.kind === "If" && parent.test !== child && wordsOf(parent.test).includes(nameOf(field.object))) ||
    (parent.kind === "Binary" && parent.op === "&&" && parent.right === child) ||
    (parent.kind === "Block" &&
      parent.items.some((item) =>
        item.kind === "If" && item.order! < child.order! &&
        wordsOf(item.test).split(" ").includes(nameOf(field.object)) &&
        alwaysExits(item.yes, ["return", "throw", "continue", "break"])
      ))
  )

export const matrixOf = (code: Code, facts: Facts): Record<Mode, Outcome> => {
  const { guarded, handling: { checks, decodes, fields, unchecked }, site: { call, library }, timeout } = facts
  const thrownAt = (places: ReadonlyArray<Node>, thrown: Thrown): Outcome =>
    worst(
      places.slice(0, 6).flatMap((place) => propagationsOf(code, place, thrown, true)).map((propagation) =>
        outcomeOf(propagation, facts)
      )
    )
  const atCall = (result: Outcome["result"]): Outcome => ({ result, at: placeOf(call) })
  const framework = library.stack === "open-autonomy"
  const throwing = checks.flatMap((check): Array<Node> => {
    const choice = enclosing(check, "If")
    return nameOf(check) === "raise_for_status"
      ? [check]
      : choice && contains(choice.test, check) && alwaysExits(choice.yes, ["throw"])
      ? [choice]
      : []
  })
  const processed = framework && /process_response|status_code/.test(wordsOf(enclosing(call, "Function") ?? call))
  const status = guarded
    ? atCall("guarded")
    : library.throwsOnStatus
    ? thrownAt([call], "status")
    : unchecked[0] !== undefined
    ? { result: unchecked[0].dropped ? "swallowed" : "wrong data", at: placeOf(unchecked[0].at) } as const
    : throwing.length > 0
    ? thrownAt(throwing, "status")
    : checks[0] !== undefined
    ? { result: "handled", at: placeOf(checks[0]) } as const
    : atCall(processed ? "handled" : "unknown")
  const shape = (mode: Mode): Outcome => {
    const careless = fields.filter((field) => !isCareful(field, mode))
    return careless.length > 0
      ? thrownAt(careless, "shape")
      : atCall(guarded && library.kind === "model" ? "guarded" : "unknown")
  }
  return {
    serverError: status,
    clientError: status,
    network: guarded || framework
      ? status
      : worst([thrownAt([call], "transport"), ...timeout.source === "none" ? [atCall("hang")] : []]),
    notJson: decodes.length > 0
      ? worst(decodes.slice(0, 6).map((decode) => thrownAt([decode.call], decode.thrown)))
      : guarded || processed
      ? status
      : /^(?:model|sdk)$/.test(library.kind) && library.language === "python"
      ? thrownAt([call], "decode")
      : atCall("unknown"),
    emptyObject: shape("emptyObject"),
    nullData: shape("nullData"),
    unexpectedKeys: shape("unexpectedKeys")
  }
}
