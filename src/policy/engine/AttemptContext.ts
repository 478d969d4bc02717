import * as Cause from "effect/Cause"
import * as Exit from "effect/Exit"
import type { Failure, Phase, Usage } from "../../failure/Failure.js"
import { Watchdog } from "../../runtime/Watchdog.js"
import { at } from "../../util/read.js"
import type { Turn } from "./call.js"
import { type Deadline, type Frame, type Progress, shorten } from "./frame.js"
import { attemptLimit } from "./timeouts.js"

const maxRemembered = 16

type Ending = (exit: Exit.Exit<unknown, unknown>) => void

/** One attempt, as the code inside it sees it. */
export class Try implements Frame, Progress {
  deadline: Deadline
  /** What the attempt was billed. The code inside sets it as soon as it knows. */
  usage: Usage | undefined
  /** When the first content reached the caller. */
  committedAt: number | undefined
  /** Whether that content cannot be taken back. */
  delivered = false
  /** Judges the error whose body is being read. */
  presumed: ((now: number) => Failure) | undefined
  readonly number: number
  readonly startedAt: number
  /** Why the attempt before this one failed. */
  readonly previous: Failure | undefined
  readonly watchdog: Watchdog
  private readonly turn: Turn<unknown, any, unknown>
  private readonly onCommit: (() => boolean) | undefined
  private exhausted: Array<unknown> | undefined
  private endings: Array<Ending> | undefined

  constructor(turn: Turn<unknown, any, unknown>, now: number, onCommit: (() => boolean) | undefined) {
    this.turn = turn
    this.onCommit = onCommit
    this.number = ++turn.made
    this.startedAt = now
    this.previous = turn.last?.failure
    this.watchdog = new Watchdog(turn.call.timers)
    this.deadline = this.bound(turn.deadline)
  }

  get connectMillis(): number {
    return this.turn.leg.guards.limits.connect
  }

  expect(phase: "connect" | "firstByte" | "idle" | "body"): void {
    this.start("wire", phase === "body" ? this.turn.leg.guards.limits.afterHeaders : phase)
  }

  expectContent(): void {
    this.start("content", "content")
  }

  rest(): void {
    this.watchdog.set("wire", undefined)
    this.watchdog.set("content", undefined)
  }

  presume(judge: (now: number) => Failure, statesWait: boolean): void {
    this.presumed = judge
    const { call: { timers }, leg: { guards: { hold } } } = this.turn
    if (!statesWait || hold === undefined) return
    const now = timers.now()
    const settle = hold.presume(judge(now), now)
    this.onEnd((exit) => settle(Exit.isInterrupted(exit)))
  }

  /**
   * Marks the first content of a stream. Its hedge loses, and the time kept for other providers goes to this one.
   * Returns false if the hedge got there first, and then nothing may be delivered.
   */
  commit(delivered: boolean): boolean {
    if (this.onCommit?.() === false) return false
    this.committedAt = this.turn.call.timers.now()
    this.delivered = delivered
    this.deadline = this.bound(this.turn.call.deadline)
    return true
  }

  onEnd(ending: Ending): void {
    ;(this.endings ??= []).push(ending)
  }

  end(exit: Exit.Exit<unknown, unknown>): void {
    for (const ending of this.endings ?? []) ending(exit)
  }

  exhaust(error: unknown): void {
    this.exhausted = [...this.exhausted?.slice(1 - maxRemembered) ?? [], Cause.originalError(error)]
  }

  /** Whether a policy further in gave up on this error, or on an error or a response that it wraps. */
  isExhausted(error: unknown, depth: number = 8): boolean {
    if (this.exhausted === undefined || depth === 0) return false
    const cause = at(error, "cause") ?? at(error, "response")
    return this.exhausted.includes(Cause.originalError(error)) ||
      (cause !== undefined && this.isExhausted(cause, depth - 1))
  }

  private bound(outer: Deadline): Deadline {
    const deadline = shorten(outer, this.startedAt, attemptLimit(this.turn.leg.guards.limits, this.number))
    this.watchdog.set("whole", {
      phase: deadline === outer ? "deadline" : "attempt",
      millis: deadline.millis,
      at: deadline.at
    })
    return deadline
  }

  private start(slot: "wire" | "content", phase: Exclude<Phase, "attempt" | "deadline">): void {
    const millis = this.turn.leg.guards.limits[phase]
    this.watchdog.set(slot, { phase, millis, at: this.turn.call.timers.now() + millis })
  }
}
