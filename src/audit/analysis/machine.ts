/** The state machine of an open-autonomy service: which round follows which, and how long a round may last. */
import * as Predicate from "effect/Predicate"
import { posix } from "node:path"
import { at } from "../../util/read.js"
import { find, nameOf, type Of } from "../syntax/tree.js"
import type { Code } from "./calls.js"

/** The parsed YAML and JSON files that bear on an audit, by path. */
export type Settings = ReadonlyMap<string, unknown>

export interface Machine {
  readonly transitions: ReadonlyMap<string, ReadonlyMap<string, string>>
  readonly roundSeconds: number | undefined
  /** The waits of the most patient `ApiSpecs`, added up. */
  readonly backoffSeconds: number
  /** Whether an exception in a behaviour or a handler ends the agent. */
  readonly stopsOnError: boolean
}

type Transitions = Map<string, Map<string, string>>

const add = (transitions: Transitions, round: string, event: string, next: string): void =>
  void transitions.set(round, (transitions.get(round) ?? new Map<string, string>()).set(event, next))

const fromSpecification = (specification: unknown): Transitions => {
  const transitions: Transitions = new Map()
  for (const [key, next] of Object.entries(at(specification, "transition_func") ?? {})) {
    const [, round, event] = /^\((\w+), *(\w+)\)$/.exec(key) ?? []
    if (round !== undefined) add(transitions, round, event!, String(next))
  }
  return transitions
}

const recordsNamed = ({ program }: Code, name: string): Array<Of<"Record">> =>
  program.all("Assign").flatMap(({ target, value }) => nameOf(target) === name && value.kind === "Record" ? value : [])

/** As `chain` does: an edge into a mapped final round goes on to the next app's first. */
const fromClasses = (code: Code): Transitions => {
  const mapping = new Map(
    code.program.all("Call").filter((call) => nameOf(call) === "chain" && call.args.length === 2).flatMap((call) =>
      code.values.of(call.args[1]!)
    ).flatMap((value) =>
      value.kind === "Definition" && value.node.kind === "Record"
        ? value.node.values.map((next, index) => [(value.node as Of<"Record">).keys[index], nameOf(next)] as const)
        : []
    )
  )
  const transitions: Transitions = new Map()
  for (const table of recordsNamed(code, "transition_function")) {
    for (const [index, row] of table.values.entries()) {
      if (row.kind === "Record") {
        row.values.forEach((next, column) =>
          add(transitions, table.keys[index] ?? "", row.keys[column] ?? "", mapping.get(nameOf(next)) ?? nameOf(next))
        )
      }
    }
  }
  return transitions
}

export const machineOf = (code: Code, settings: Settings): Machine => {
  const named = (name: string) => [...settings].filter(([file]) => posix.basename(file) === name)
  const [largest] = named("fsm_specification.yaml").map(([file, content]) => ({
    file,
    transitions: fromSpecification(content)
  })).toSorted((a, b) => b.transitions.size - a.transitions.size)
  // The composed skill's settings overwrite the timeouts in the classes at start-up.
  const skill = settings.get(posix.join(posix.dirname(largest?.file ?? ""), "skill.yaml")) ??
    named("skill.yaml").map(([, content]) => content).find((content) => at(content, "models", "params"))
  const declared = recordsNamed(code, "event_to_timeout").flatMap((table) =>
    code.values.number(table.values[table.keys.indexOf("ROUND_TIMEOUT")]) ?? []
  )
  const apis = Object.values(at(skill, "models") ?? {}).map((model) => at(model, "args")).filter((args) =>
    Predicate.isRecord(args) && "api_id" in args
  )
  const backoff = (args: unknown): number =>
    Array.from(
      { length: Math.min(40, Number(at(args, "retries") ?? 5) || 0) },
      (_, retry) => Number(at(args, "backoff_factor") ?? 2) ** (retry + 1)
    ).reduce((sum, wait) => sum + wait, 0)
  return {
    transitions: new Map([...fromClasses(code), ...largest?.transitions ?? []]),
    roundSeconds: Number(at(skill, "models", "params", "args", "round_timeout_seconds")) ||
      (declared.length > 0 ? Math.min(...declared) : undefined),
    backoffSeconds: apis.length > 0 ? Math.max(...apis.map(backoff)) : backoff({}),
    stopsOnError: named("aea-config.yaml").every(([, content]) => at(content, "skill_exception_policy") !== "just_log")
  }
}

/** The shortest way between two rounds, without the first, or undefined. */
export const route = ({ transitions }: Machine, from: string, to: string): Array<string> | undefined => {
  const ways = new Map<string, Array<string>>([[from, []]])
  for (const [round, way] of ways) {
    for (const next of transitions.get(round)?.values() ?? []) {
      if (next === to) return [...way, next]
      if (!ways.has(next)) ways.set(next, [...way, next])
    }
  }
  return undefined
}

/** The name that a class or one of its bases gives an attribute. */
export const attribute = (code: Code, owner: Of<"Class">, name: string): Of<"Assign">["value"] | undefined =>
  code.values.ancestry(owner).flatMap((base) =>
    base.kind === "Definition" && base.node.kind === "Class" ? code.program.own(base.node, name)?.assigns ?? [] : []
  )[0]?.value

/** Whether a behaviour can send a payload that holds None, which is what raises a round's `none_event`. */
export const maySendNone = (code: Code, act: Of<"Function">): boolean =>
  find(act, "Call").filter((call) => /Payload$|^payload_class$/.test(nameOf(call))).flatMap((
    call
  ) => [...call.args, ...call.named?.values ?? []])
    .some((argument) => code.values.of(argument).some((value) => value.kind === "Const" && value.value === null))
