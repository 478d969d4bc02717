/** Notices an agent that goes round in circles, on one call or on several in turn. */
import * as Predicate from "effect/Predicate"
import type { ToolCall } from "../../llm/Message.js"
import { shortDigest } from "../../util/digest.js"

/** A call whose result changes may be polling, so it is given this many times as long. */
const pollingFactor = 3

const sortKeys = (_: string, value: unknown): unknown =>
  Predicate.isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => a < b ? -1 : 1)) : value

const keyOf = ({ input, name }: ToolCall, ...more: Array<string>): string =>
  shortDigest([name, JSON.stringify(input, sortKeys) ?? "", ...more])

export class Repeats {
  /** The turns in a row that made no new call, and those that got no new result either. */
  private withNoNewCall = 0
  private withNoNewResult = 0
  private readonly seen = new Set<string>()
  private readonly limit: number

  constructor(limit: number) {
    this.limit = limit
  }

  /** Whether a turn with these calls is one repeat too many. */
  isStuck(calls: ReadonlyArray<ToolCall>): boolean {
    return (this.withNoNewResult >= this.limit || this.withNoNewCall >= pollingFactor * this.limit) &&
      calls.every((call) => this.seen.has(keyOf(call)))
  }

  record(calls: ReadonlyArray<ToolCall>, results: ReadonlyArray<{ readonly content: string }>): void {
    this.withNoNewCall = this.add(calls.map((call) => keyOf(call))) ? 0 : this.withNoNewCall + 1
    this.withNoNewResult = this.add(calls.map((call, index) => keyOf(call, results[index]!.content)))
      ? 0
      : this.withNoNewResult + 1
  }

  /** Returns whether any of the keys is new. */
  private add(keys: ReadonlyArray<string>): boolean {
    const before = this.seen.size
    for (const key of keys) this.seen.add(key)
    return this.seen.size > before
  }
}
