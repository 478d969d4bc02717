/** An event loop in virtual time: a queue of fiber tasks, and timers that it jumps to when the queue is empty. */
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import { type Cancel, virtualClock } from "../../runtime/clock.js"
import { interruptNow } from "../../runtime/fiber.js"
import { type Start, startOn } from "../../runtime/virtual.js"
import { hang } from "./source.js"

interface Timer {
  readonly at: number
  readonly order: number
  ring: (() => void) | undefined
}

const before = (a: Timer, b: Timer): boolean => a.at < b.at || (a.at === b.at && a.order < b.order)

/** A binary heap. A cancelled timer stays until it reaches the top. */
class Timers {
  private readonly heap: Array<Timer> = []

  add(timer: Timer): void {
    let index = this.heap.length
    for (let parent = (index - 1) >> 1; index > 0 && before(timer, this.heap[parent]!); parent = (index - 1) >> 1) {
      this.heap[index] = this.heap[parent]!
      index = parent
    }
    this.heap[index] = timer
  }

  peek(): Timer | undefined {
    while (this.heap[0] !== undefined && this.heap[0].ring === undefined) this.drop()
    return this.heap[0]
  }

  private drop(): void {
    const { heap } = this
    const last = heap.pop()!
    let index = 0
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && before(heap[child + 1]!, heap[child]!)) child++
      if (!before(heap[child]!, last)) break
      heap[index] = heap[child]!
      index = child
    }
    if (heap.length > 0) heap[index] = last
  }
}

export class Loop {
  now = 0
  /** Tasks run so far. */
  steps = 0
  /** Makes a fiber that runs when the loop does, with the environment's services and the loop's clock. */
  readonly start: Start
  private tasks: Array<() => void> = []
  private next = 0
  private timersSet = 0
  private readonly timers = new Timers()
  private readonly fibers = new Set<Fiber.RuntimeFiber<unknown, unknown>>()
  private readonly shuffle: (() => number) | undefined

  /**
   * With `shuffle`, a source of numbers from 0 to 1, fibers are preempted at random and timers of one instant ring in
   * any order. The queue itself stays in order, as Effect's own does: its internals deadlock otherwise.
   */
  constructor(shuffle?: () => number) {
    this.shuffle = shuffle
    let last: unknown
    this.start = startOn({
      shuffle,
      schedule: (task) => void this.tasks.push(task),
      onStep: (fiber) => {
        if (fiber !== last) this.track(last = fiber)
      },
      clock: virtualClock({
        now: () => this.now,
        alarm: (millis, ring) => this.alarm(millis, ring),
        sleep: (millis) => this.sleep(millis)
      })
    })
  }

  get idle(): boolean {
    return this.next === this.tasks.length
  }

  /** When the next timer rings. */
  get wakesAt(): number | undefined {
    return this.timers.peek()?.at
  }

  /** Runs tasks until there are none, or `steps` reaches `maxSteps`. */
  drain(maxSteps: number): void {
    while (!this.idle && this.steps < maxSteps) {
      const { tasks } = this
      const task = tasks[this.next]!
      if (++this.next >= 4096 && this.next * 2 >= tasks.length) [this.tasks, this.next] = [tasks.slice(this.next), 0]
      this.steps++
      task()
    }
  }

  /** Moves to the next timer and rings it. When shuffling, others of the same instant may ring with it. */
  jump(): void {
    let timer = this.timers.peek()
    this.now = timer?.at ?? this.now
    for (; timer?.at === this.now; timer = this.shuffle && this.shuffle() < 0.5 ? this.timers.peek() : undefined) {
      const { ring } = timer
      timer.ring = undefined
      ring?.()
    }
  }

  /** Interrupts what is still running. Effect would keep such a fiber for good, with any real timer that it holds. */
  reap(): void {
    for (const fiber of this.fibers) interruptNow(fiber)
    const maxSteps = this.steps + 10_000 + 100 * this.fibers.size
    for (
      this.drain(maxSteps);
      this.fibers.size > 0 && this.wakesAt !== undefined && this.steps < maxSteps;
      this.drain(maxSteps)
    ) this.jump()
  }

  private track(fiber: Fiber.RuntimeFiber<unknown, unknown>): void {
    if (this.fibers.has(fiber)) return
    this.fibers.add(fiber)
    fiber.addObserver(() => this.fibers.delete(fiber))
  }

  private alarm(millis: number, ring: () => void): Cancel {
    const timer: Timer = { at: this.now + Math.max(0, millis), order: this.shuffle?.() ?? this.timersSet++, ring }
    this.timers.add(timer)
    return () => timer.ring = undefined
  }

  private sleep(millis: number): Effect.Effect<void> {
    return millis === Infinity
      ? hang
      : Effect.async((resume) => Effect.sync(this.alarm(millis, () => resume(Effect.void))))
  }
}
