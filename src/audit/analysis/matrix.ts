/** What happens to one call in each of the seven failure modes. */
import type { Mode, Outcome } from "../Report.js"
import { ancestors, firstAfter, moduleOf, nameOf, type Node, type Of, placeOf, wordsOf } from "../syntax/tree.js"
import type { Code } from "./calls.js"
import { alwaysExits, isBrowserCode, isSilent, networkErrors, type Propagation, propagationsOf } from "./catching.js"
import { isErrorReply, type Thrown } from "./errors.js"
import type { Facts } from "./facts.js"
import { resultOf } from "./flow.js"
import { goesRound } from "./retries.js"
import type { StatusHandling } from "./statuses.js"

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

const outcomeOf = (code: Code, propagation: Propagation, { retries }: Facts): Outcome => {
  if (propagation.kind === "floats") {
    const module = moduleOf(propagation.at)
    return {
      result: "crash",
      at: placeOf(propagation.at),
      ends: module.language === "python" || isBrowserCode(module) ? "task" : "process"
    }
  }
  if (propagation.kind === "escapes") {
    const { ends, path: { frames, top }, thrown } = propagation
    const at = placeOf(top ?? frames.at(-1)!.call)
    if (retries.every((layers) => layers.some(({ attempts, shape }) => shape === "wrapper" && attempts === Infinity))) {
      return { result: "retried", at: placeOf(retries[0]!.at(-1)!.at) }
    }
    if (ends === "request" && thrown.kind === "raised" && isErrorReply(code, thrown)) {
      return { result: "handled", at: placeOf(thrown.value) }
    }
    return ends === "unknown" ? { result: "unknown", at } : { result: "crash", at, ends }
  }
  const { by, execution } = propagation
  const at = placeOf(by)
  if (
    execution &&
    retries.some((layers) =>
      layers.some((retry) => retry.handlers.some((handler) => handler === by) && goesRound(retry, execution))
    )
  ) {
    return { result: "retried", at }
  }
  // A handler that throws on some test which cannot be decided may or may not be the end.
  if (execution?.exits.some(({ how }) => how === "throw")) return { result: "unknown", at }
  return { result: isSilent(propagation) ? "swallowed" : "handled", at }
}

const severity = ({ ends, result }: Outcome): number =>
  // A request that fails with the framework's own 500 is less bad than one that hangs or takes an error for data.
  result === "crash" && ends !== "process" ? worstFirst.indexOf("swallowed") + 0.5 : worstFirst.indexOf(result)

const worst = (outcomes: ReadonlyArray<Outcome>): Outcome =>
  outcomes.reduce((a, b) => severity(b) < severity(a) ? b : a, outcomes[0] ?? { result: "unknown", at: null })

/** Whether a field is read only after some test of the value, or in a way that cannot throw. */
const isCareful = (field: Of<"Member" | "Index">, mode: Mode): boolean =>
  (field.kind === "Member" && field.optional === true) ||
  (mode !== "nullData" &&
    (moduleOf(field).language === "python" ? resultOf(field) !== field : field.object.kind === "Name")) ||
  ancestors(field).some(([parent, child]) =>
    (parent.kind === "If" && parent.test !== child && wordsOf(parent.test).includes(nameOf(field.object))) ||
    (parent.kind === "Binary" && parent.op === "&&" && parent.right === child) ||
    (parent.kind === "Block" &&
      parent.items.slice(Math.max(0, firstAfter(parent.items, child) - 40), firstAfter(parent.items, child)).some((
        item
      ) =>
        item.kind === "If" &&
        wordsOf(item.test).split(" ").includes(nameOf(field.object)) &&
        alwaysExits(item.yes, ["return", "throw", "continue", "break"])
      ))
  )

export const matrixOf = (code: Code, facts: Facts): Record<Mode, Outcome> => {
  const { body: { decodes, fields }, connection, guarded, site, timeout } = facts
  const { call, library } = site
  const thrownAt = (place: Node, thrown: Thrown): Outcome =>
    worst(propagationsOf(code, place, thrown).map((propagation) => outcomeOf(code, propagation, facts)))
  const atCall = (result: Outcome["result"]): Outcome => ({ result, at: placeOf(call) })
  const ofStatus = (all: ReadonlyArray<StatusHandling>): Outcome =>
    guarded || facts.dropsStreamErrors ?
      atCall(guarded ? "guarded" : "swallowed") :
      worst(all.map((handling) =>
        handling.kind === "thrown" ? thrownAt(handling.at, handling.thrown) : {
          result: handling.kind !== "unchecked"
            ? handling.kind
            : handling.how === "dropped"
            ? "swallowed"
            : "wrong data",
          at: placeOf(handling.at)
        }
      ))
  const ofShape = (mode: Mode): Outcome => {
    const careless = fields.filter((field) => !isCareful(field, mode)).slice(0, 6)
    return careless.length > 0
      ? worst(careless.map((field) => thrownAt(field, { kind: "shape" })))
      : atCall(guarded && library.kind === "model" ? "guarded" : "unknown")
  }
  const serverError = ofStatus(facts.serverError)
  // These get a failure of the network as they get a 500.
  const isUniform = guarded || facts.dropsStreamErrors || library.stack === "open-autonomy"
  return {
    serverError,
    // To take only a 404 for "there is none" is deliberate, so the other statuses decide.
    clientError: ofStatus(
      ofStatus(facts.notFound).result === "swallowed"
        ? facts.clientError.filter((handling) => !facts.notFound.includes(handling))
        : facts.clientError
    ),
    network: isUniform ? serverError : worst([
      ...connection.map((propagation) => outcomeOf(code, propagation, facts)),
      timeout.source === "none"
        ? atCall("hang")
        : connection.length > 0
        ? thrownAt(call, networkErrors(site)[1])
        : atCall("unknown")
    ]),
    notJson: decodes.length > 0
      ? worst(decodes.slice(0, 20).map((decode) => thrownAt(decode.call, decode.thrown)))
      : isUniform
      ? serverError
      : library.kind === "model" && library.language === "python"
      ? thrownAt(call, { kind: "decode" })
      : atCall("unknown"),
    emptyObject: ofShape("emptyObject"),
    nullData: ofShape("nullData"),
    unexpectedKeys: ofShape("unexpectedKeys")
  }
}
