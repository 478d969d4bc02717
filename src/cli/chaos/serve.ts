/** The fault server as a program. */
import * as Effect from "effect/Effect"
import { Chance } from "../../chaos/chance.js"
import * as Fault from "../../chaos/Fault.js"
import * as FaultServer from "../../chaos/FaultServer.js"
import { parseFaults } from "../../chaos/notation.js"
import { randomFault } from "../../chaos/plan.js"
import type { Script } from "../../chaos/ScriptedClient.js"
import { scrub } from "../../failure/redact.js"
import * as check from "../../util/check.js"
import { readText } from "../internal/files.js"
import { print, time } from "../internal/output.js"

export interface Flags {
  readonly script: string | undefined
  readonly file: string | undefined
  readonly rate: number | undefined
  readonly seed: number
  readonly port: number
  readonly upstream: string | undefined
  readonly reply: string | undefined
}

const atRate = (rate: number, seed: number, faults: ReadonlyArray<Fault.Fault> | undefined): Script => {
  const chance = new Chance(seed)
  return () =>
    chance.next() >= rate
      ? Fault.ok
      : faults
      ? chance.pick(faults)
      : randomFault(chance, ["transient", "wait", "network", "cut", "sample"])!
}

export const serve = (
  { file, port, rate, reply, script, seed, upstream }: Flags
): Effect.Effect<never, { readonly message: string }> =>
  Effect.scoped(Effect.gen(function*() {
    if (script !== undefined && file !== undefined) {
      return yield* Effect.fail({ message: "Give --script or --file, and not both." })
    }
    const written = file === undefined ? script : yield* readText(file, 2 * 1024 * 1024)
    const faults = written === undefined ? undefined : parseFaults(written)
    const server = yield* FaultServer.make(
      rate === undefined
        ? faults ?? []
        : atRate(check.between("--rate", rate, 0, 1), check.integer("--seed", seed, 0), faults),
      {
        port,
        upstream,
        reply,
        // Keys travel in headers and queries, so neither is logged.
        onRequest: ({ at, method, url }, fault) =>
          print(`${time(at)} ${method} ${scrub(new URL(url).pathname.slice(0, 200))} -> ${Fault.describe(fault)}`)
      }
    )
    yield* print(`Listening on ${server.url}`)
    return yield* Effect.never
  }))
