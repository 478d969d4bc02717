/** Judges how the members of a crowd were treated. */
import * as Arr from "effect/Array"
import { seconds } from "../../util/words.js"
import type { Call } from "./crowd.js"
import type { History, Sent } from "./World.js"

/** A caller or two can get ahead by chance, as when a wait ends for all at once. */
const overtakers = 3

const nameOf = ({ index, tenant }: Call): string => `caller ${index}${tenant === undefined ? "" : ` of ${tenant}`}`

/** When a request's caller was next free to send: once it had ended, and any wait that it stated was over. */
const freeAt = ({ at, endedAt = Infinity, fault }: Sent): number =>
  Math.max(endedAt, at + (fault.delayMillis ?? 0) + ("retryAfterMillis" in fault ? fault.retryAfterMillis ?? 0 : 0))

/** The stretches of a call's life in which it had no request out, and no wait to keep. */
const idleSpans = ({ endedAt, startedAt }: Call, own: ReadonlyArray<Sent>): Array<readonly [number, number]> => {
  const spans: Array<readonly [number, number]> = []
  let from = startedAt
  for (const request of own) {
    spans.push([from, request.at])
    from = Math.max(from, freeAt(request))
  }
  return endedAt === undefined ? spans : [...spans, [from, endedAt]]
}

export const starvation = ({ calls = [], requests }: History, limitMillis: number): string | undefined => {
  const indexes = new Map(calls.map((call, index) => [call, `${index}`]))
  const byCall = Arr.groupBy(requests, ({ call }) => (call && indexes.get(call)) ?? "")
  for (const [index, call] of calls.entries()) {
    for (const [from, to] of idleSpans(call, byCall[index] ?? [])) {
      if (to - from <= limitMillis) continue
      const passedAt = calls
        .filter(({ answered, startedAt, tenant }) => answered && tenant === call.tenant && startedAt > from)
        .map(({ endedAt }) => endedAt!)
        .toSorted((a, b) => a - b)[overtakers - 1]
      if (passedAt === undefined || to - passedAt <= limitMillis) continue
      return `${nameOf(call)} was still waiting to send ${
        seconds(to - passedAt)
      } after ${overtakers} later callers were answered.`
    }
  }
  return undefined
}

export const spillover = ({ calls = [], requests }: History): string | undefined => {
  const struck = requests.filter(({ fault }) => fault._tag !== "Reply")
  if (struck.length === 0 || struck.some(({ aimed }) => !aimed)) return undefined
  const targets = new Set(struck.map(({ tenant }) => tenant))
  const lost = calls.find(({ answered, endedAt, tenant }) => !targets.has(tenant) && endedAt !== undefined && !answered)
  return lost && `the faults were aimed at ${[...targets].join(" and ")}, and ${nameOf(lost)} got no answer.`
}
