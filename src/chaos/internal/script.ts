/** Chooses each request's fault from a script, and keeps the record. */
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Fault from "../Fault.js"
import type { Request } from "../request.js"

/**
 * What happens to each request. A list plays in order and its last fault repeats. A record holds a list for each part
 * of a URL, such as `"anthropic"`, and requests that match none get good replies. A function decides for itself.
 *
 * @since 0.1.0
 * @category models
 */
export type Script =
  | ReadonlyArray<Fault.Fault>
  | Readonly<Record<string, ReadonlyArray<Fault.Fault>>>
  | ((request: Request, index: number) => Fault.Fault)

/**
 * A request and what became of it.
 *
 * @since 0.1.0
 * @category models
 */
export interface Recorded extends Request {
  readonly fault: Fault.Fault
  /** Whether the caller still holds its connection. */
  readonly open: boolean
}

const validate = ParseResult.validateEither(Fault.Fault)

export const director = (script: Script): (request: Request) => Fault.Fault => {
  if (typeof script === "function") {
    let index = 0
    return (request) => script(request, index++)
  }
  const lists = Object.entries<ReadonlyArray<Fault.Fault>>(Array.isArray(script) ? { "": script } : script as never)
  const routes = lists.map(([part, faults]) => {
    const bad = Array.isArray(faults) ? faults.findIndex((fault) => Either.isLeft(validate(fault))) : 0
    if (bad !== -1) throw new RangeError(`Step ${bad + 1} of the script${part && ` for "${part}"`} is not a Fault`)
    return { part, faults, played: 0 }
  }).toSorted((a, b) => b.part.length - a.part.length)
  return ({ host, url }) => {
    // The host comes first, since Groq's path has "openai" in it.
    const route = routes.find(({ part }) => part !== "" && host.includes(part)) ??
      routes.find(({ part }) => url.includes(part))
    return route?.faults[Math.min(route.played++, route.faults.length - 1)] ?? Fault.ok
  }
}

const maxRecords = 100_000

export class Tape {
  private readonly records: Array<Recorded> = []

  /** Returns the way to note that the connection has ended. */
  add(request: Request, fault: Fault.Fault): () => void {
    const record = { ...request, fault, open: true }
    if (this.records.push(record) >= 2 * maxRecords) this.records.splice(0, maxRecords)
    return () => void (record.open = false)
  }

  read(): ReadonlyArray<Recorded> {
    return this.records.slice(-maxRecords).map((record) => ({ ...record }))
  }
}
