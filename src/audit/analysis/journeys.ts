/** Follows a failed call on through an open-autonomy service: behaviour, round, event, next state. */
import type { Journey } from "../Report.js"
import { contains, enclosing, find, memoize, nameOf, type Node, type Of, wordsOf } from "../syntax/tree.js"
import type { Code, Site } from "./calls.js"
import { alwaysExits } from "./catching.js"
import { attribute, type Machine, maySendNone, route } from "./machine.js"
import { push } from "./Program.js"

export interface Owner {
  readonly act: Of<"Function">
  readonly behaviour: Of<"Class">
  readonly round: string
  /** The calls in `act` that lead to the request. */
  readonly calls: ReadonlyArray<Of<"Call">>
}

const behavioursByAct = memoize((code: Code) => {
  const found = new Map<Node | undefined, Array<Of<"Class">>>()
  for (const behaviour of code.program.all("Class")) push(found, attribute(code, behaviour, "async_act"), behaviour)
  return found
})

/** The behaviours whose `async_act` leads to a call. */
export const ownersOf = (code: Code, site: Site): Array<Owner> =>
  [...new Set(site.paths.flatMap(({ frames }) => frames.flatMap(({ call }) => enclosing(call, "Function") ?? [])))]
    .flatMap(
      (act) => {
        const base = act.name === "async_act" ? enclosing(act, "Class") : undefined
        return (base ? behavioursByAct(code).get(act) ?? [] : []).flatMap((behaviour) => {
          const round = nameOf(attribute(code, behaviour, "matching_round"))
          return round === ""
            ? []
            : {
              act,
              behaviour,
              round,
              calls: site.paths.flatMap(({ frames }) => frames.map(({ call }) => call)).filter((call) =>
                contains(act, call)
              )
            }
        })
      }
    )

/** A behaviour that returns when a step fails sends no payload at all. */
const givesUp = (act: Of<"Function">, call: Of<"Call">): boolean => {
  const result = nameOf(enclosing(call, "Assign")?.target)
  return find(act, "If").some(({ test, yes }) =>
    (contains(test, call) || wordsOf(test).split(" ").includes(result)) && alwaysExits(yes, ["return"]) &&
    !/Payload/.test(wordsOf(yes))
  )
}

const noneEvent = (code: Code, { act, behaviour, calls }: Owner): string | undefined => {
  const [round] = code.values.of(attribute(code, behaviour, "matching_round")!)
  const event = round?.kind === "Definition" && round.node.kind === "Class"
    ? nameOf(attribute(code, round.node, "none_event"))
    : ""
  return event !== "" && maySendNone(code, act) && !calls.some((call) => givesUp(act, call)) ? event : undefined
}

const endingOf = (machine: Machine, round: string, next: string | undefined): Pick<Journey, "ending" | "back"> => {
  if (next === undefined) return { ending: "unknown", back: [] }
  const back = next === round ? [] : route(machine, next, round)
  if (back === undefined) {
    return {
      ending: [...machine.transitions.get(next)?.values() ?? []].some((other) => other !== next)
        ? "moves on"
        : "dead end",
      back: []
    }
  }
  return { ending: next === round ? "repeats the round" : /Reset/.test(next) ? "reset cycle" : "moves on", back }
}

export const journeysOf = (
  code: Code,
  machine: Machine,
  owners: ReadonlyArray<Owner>,
  crashes: boolean
): Array<Journey> =>
  owners.flatMap((owner): Array<Journey> => {
    const { behaviour: { name: behaviour }, round } = owner
    const events = machine.transitions.get(round)
    const by = (cause: Journey["cause"], event: string | undefined): Journey => {
      const next = event === undefined ? undefined : events?.get(event)
      return {
        behaviour,
        round,
        cause,
        event: next === undefined ? null : event!,
        next: next ?? null,
        ...endingOf(machine, round, next)
      }
    }
    return [
      by("failure", noneEvent(code, owner)),
      by("timeout", [...events?.keys() ?? []].find((event) => event.endsWith("TIMEOUT"))),
      ...crashes && machine.stopsOnError
        ? [{ behaviour, round, cause: "exception", event: null, next: null, ending: "crash loop", back: [] } as const]
        : []
    ]
  })
