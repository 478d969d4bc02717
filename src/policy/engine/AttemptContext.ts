import * as Cause from "effect/Cause"
import type * as Exit from "effect/Exit"
import type { Failure, Phase, Usage } from "../../failure/Failure.js"
import { headersStateWait } from "../../failure/wait.js"
import type { Timers } from "../../runtime/Timers.js"
import { type Limit, Watchdog } from "../../runtime/Watchdog.js"
import { at } from "../../util/read.js"
import { type Deadline, type Frame, type Progress, shorten } from "./frame.js"
import type { Permit, ResponseHead } from "./guard.js"
import type { Reservation } from "./reservation.js"
import { attemptLimit, type Timeouts } from "./timeouts.js"

/** A timeout that is running. */
export interface PhaseLimit extends Limit {
  readonly phase: Phase
  readonly millis: number
  /** Whether it began when the response's headers came. */
  readonly sinceHeaders?: boolean | undefined
}

/** The timeouts that can run at the same time. */
const slots = { whole: 0, content: 1, wire: 2, errorBody: 3 } as const

/** How long the whole body of an error may take, with a fallback waiting and without. */
const errorBodyMillis = { withAlternative: 1000, alone: 5000 } as const

const maxExhausted = 16

type Finalizer = (exit: Exit.Exit<unknown, unknown>) => void

export interface AttemptOptions {
  readonly number: number
  readonly startedAt: number
  readonly timers: Timers
  readonly timeouts: Timeouts
  /** The target's deadline, and the whole call's. */
  readonly deadline: Deadline
  readonly callDeadline: Deadline
  readonly hasAlternative: boolean
  readonly previous: Failure | undefined
  readonly permits: ReadonlyArray<Permit>
  /** Hears a stream's first content. False means that another attempt got there first. */
  readonly onContent: (now: number) => boolean
}

/** One attempt, as the code inside it sees it. */
export class AttemptContext implements Frame, Progress {
  deadline: Deadline
  /** What the attempt was billed. The code inside sets it as soon as it knows. */
  usage: Usage | undefined
  /** When the first content reached the caller. */
  committedAt: number | undefined
  /** Whether that content cannot be taken back. */
  delivered = false
  /** The code inside sets it when its failure says nothing about the target. */
  excused = false
  hasHeaders = false
  /** Classifies the error whose body is being read. */
  classifyFromHeaders: ((now: number) => Failure) | undefined
  readonly number: number
  /** By `Timers.now`. */
  readonly startedAt: number
  /** Why the attempt before this one failed. */
  readonly previous: Failure | undefined
  readonly watchdog: Watchdog<PhaseLimit>
  private readonly options: AttemptOptions
  private pausedAt: number | undefined
  private pausedBefore = 0
  private exhausted: Array<unknown> | undefined
  private finalizers: Array<Finalizer> | undefined

  constructor(options: AttemptOptions) {
    this.options = options
    this.number = options.number
    this.startedAt = options.startedAt
    this.previous = options.previous
    this.watchdog = new Watchdog(options.timers)
    this.deadline = this.bound(options.deadline)
  }

  get reservation(): Reservation | undefined {
    return this.options.permits.find((permit): permit is Reservation => "_tag" in permit && permit._tag === "Reserved")
  }

  get connectMillis(): number {
    return this.options.timeouts.connect
  }

  expect(phase: "connect" | "firstByte" | "idle" | "body"): void {
    const own = phase === "body" ? this.options.timeouts.afterHeaders : phase
    this.start(slots.wire, own, this.options.timeouts[own])
  }

  expectContent(): void {
    this.start(slots.content, "content", this.options.timeouts.content)
  }

  /** Limits the body of an error as a whole. Its status is known, so a body that stalls is not worth a long wait. */
  expectErrorBody(): void {
    const { hasAlternative, timers } = this.options
    const millis = errorBodyMillis[hasAlternative ? "withAlternative" : "alone"]
    const at = timers.now() + millis
    this.watchdog.set(slots.errorBody, { phase: "idle", millis, at, awaitsInput: true, sinceHeaders: true })
  }

  pauseTimeouts(): void {
    this.pausedAt ??= this.options.timers.now()
    this.watchdog.set(slots.wire, undefined)
    this.watchdog.set(slots.content, undefined)
  }

  /** The time spent waiting for our own side, such as a slow reader. */
  pausedMillis(now: number): number {
    return this.pausedBefore + now - (this.pausedAt ?? now)
  }

  onHeaders(
    { headers, status }: Pick<ResponseHead, "status" | "headers">,
    classifyFromHeaders?: (now: number) => Failure
  ): void {
    const { permits, timers } = this.options
    this.hasHeaders = true
    this.classifyFromHeaders = classifyFromHeaders
    const [now, wallNow] = [timers.now(), timers.wallNow()]
    const provisional = classifyFromHeaders && headersStateWait(headers) ? classifyFromHeaders(wallNow) : undefined
    const head: ResponseHead = { status, headers, provisional, wallNow }
    for (const permit of permits) permit.onHeaders?.(head, now)
  }

  /**
   * Marks the first content of a stream. Any attempt beside it loses, and the time kept for other targets goes to this
   * one. Returns false if another attempt got there first, and then nothing may be delivered.
   */
  commit({ delivered }: { readonly delivered: boolean }): boolean {
    const now = this.options.timers.now()
    if (!this.options.onContent(now)) return false
    this.committedAt = now
    this.delivered = delivered
    this.deadline = this.bound(this.options.callDeadline)
    return true
  }

  onEnd(finalizer: Finalizer): void {
    ;(this.finalizers ??= []).push(finalizer)
  }

  end(exit: Exit.Exit<unknown, unknown>): void {
    for (const finalizer of this.finalizers ?? []) finalizer(exit)
  }

  exhaust(error: unknown): void {
    this.exhausted = [...this.exhausted?.slice(1 - maxExhausted) ?? [], Cause.originalError(error)]
  }

  /** Whether a policy further in gave up on this error, or on an error or a response that it wraps. */
  isExhausted(error: unknown, depth: number = 8): boolean {
    if (this.exhausted === undefined || depth === 0) return false
    const cause = at(error, "cause") ?? at(error, "response")
    return this.exhausted.includes(Cause.originalError(error)) ||
      (cause !== undefined && this.isExhausted(cause, depth - 1))
  }

  private bound(outer: Deadline): Deadline {
    const deadline = shorten(outer, this.startedAt, attemptLimit(this.options.timeouts, this.number))
    const isOwn = deadline !== outer
    const { at, millis } = deadline
    this.watchdog.set(slots.whole, { phase: isOwn ? "attempt" : "deadline", millis, at, awaitsInput: isOwn })
    return deadline
  }

  private start(slot: number, phase: Phase, millis: number): void {
    const now = this.options.timers.now()
    this.pausedBefore = this.pausedMillis(now)
    this.pausedAt = undefined
    this.watchdog.set(slot, { phase, millis, at: now + millis, awaitsInput: true })
  }
}
