/**
 * The sleeps between steps, which include timeouts and backoffs. One that ends is pinned as a failure is. A replay ends
 * it in its turn and at once, so it is over before any sleep that had lost a race or been cut short could end.
 *
 * A sleep has no name. It is known by the event that led to it, and then by its length. Where that has changed, as it
 * does with jitter, it is known by its place among the sleeps that the event started.
 */
import * as Effect from "effect/Effect"
import { wasInterrupted } from "../../runtime/fiber.js"
import { type Activity, quietTurns } from "./Activity.js"
import type { Journal } from "./Journal.js"
import type { EndedSleep } from "./steps.js"
import type { Visit } from "./Trace.js"
import { timersTurn, type Turns } from "./Turns.js"

interface Sleep {
  readonly millis: number
  readonly place: number
  saved?: EndedSleep
}

/** The end of a call or of a sleep. `Turns` lets the run's code come to rest before the next. */
interface Event {
  readonly key: string
  readonly sleep?: EndedSleep
  readonly started: Array<Sleep>
  /** How many of those had started when they were last matched with the saved ones. */
  matched: number
}

const perRecord = 1000
const maxBeside = 8

const keyOf = (name: string, ending: Visit["ending"], count: number): string => `${ending} ${count} ${name}`

export class Sleeps {
  /** Whether a saved sleep has ended early, so that code which reads the clock sees less time go by than it did. */
  hasReplayed = false
  private event: Event = { key: "Start", started: [], matched: 0 }
  private nextId = 0
  private guessedFrom = Infinity
  /** Above the index of every result that the run's code has been given. */
  private delivered = 0
  private readonly saved = new Map<string, Array<EndedSleep>>()
  private readonly unclaimed = new Set<EndedSleep>()
  private readonly unpinned = new Set<EndedSleep>()
  private readonly endings = new Map<string, number>()
  private readonly open = new Set<Visit>()
  private readonly cuts = new WeakMap<Visit, Event>()
  private readonly activity: Activity
  private readonly journal: Journal
  private readonly turns: Turns

  constructor(activity: Activity, journal: Journal, turns: Turns) {
    this.activity = activity
    this.journal = journal
    this.turns = turns
    const all = journal.records().flatMap((
      { pinned = [], sleeps = [] }
    ) => [...sleeps, ...pinned.flatMap((outcome) => outcome.sleeps ?? [])])
    for (const sleep of new Map(all.map((each) => [each.id, each])).values()) {
      if (this.saved.get(sleep.after)?.push(sleep) === undefined) this.saved.set(sleep.after, [sleep])
      this.unclaimed.add(sleep)
      this.nextId = Math.max(this.nextId, sleep.id + 1)
    }
  }

  /** The lowest index of a saved sleep that the run's code has not come to, or that may have been taken for another. */
  get missedFrom(): number {
    let lowest = this.guessedFrom
    for (const { index } of this.unclaimed) lowest = Math.min(lowest, index)
    return lowest
  }

  /** Stands in for the `Clock`'s sleep. */
  sleep(real: Effect.Effect<void>, millis: number): Effect.Effect<void> {
    // Effect 4 sleeps for no time before a retry that has no backoff, where Effect 3 does not sleep.
    if (millis <= 0) return real
    const { activity, turns } = this
    const ended = Effect.suspend(() => {
      const { event } = this
      const sleep: Sleep = { millis, place: event.started.length }
      event.started.push(sleep)
      const live = real.pipe(
        Effect.flatMap(() => activity.isConcurrent ? turns.queue(timersTurn) : turns.take(Infinity)),
        Effect.map(() => this.note(event, sleep))
      )
      return !this.saved.has(event.key) ? live : Effect.flatMap(turns.holding(quietTurns), () => {
        this.match(event)
        const { saved } = sleep
        if (saved === undefined) return live
        this.hasReplayed = true
        // It comes after the failures that have the same index, since it may be the backoff of one.
        return Effect.as(turns.queue(saved.index - 0.25 + saved.id / 2 ** 32), saved)
      })
    })
    const count = (by: 1 | -1) => Effect.sync(() => activity.count("sleeping", by))
    return Effect.acquireUseRelease(
      count(1),
      () => Effect.map(ended, (sleep) => this.advance({ key: `Slept ${sleep.id}`, sleep, started: [], matched: 0 })),
      () => count(-1)
    )
  }

  /** Notes a call that is inside no step. */
  called(visit: Visit): void {
    this.open.add(visit)
  }

  /** Notes the end of such a call. `index` is that of its result. */
  ended(visit: Visit, index: number | undefined): void {
    this.open.delete(visit)
    if (visit.ending === "Lost") {
      // A step may take a while to stop, and what follows is still the doing of the timeout.
      this.event = this.cuts.get(visit) ?? this.event
      visit.cutBy = this.event.sleep
      return
    }
    if (index !== undefined) this.delivered = Math.max(this.delivered, index + 1)
    const ending = `${visit.ending} ${visit.name}`
    const count = (this.endings.get(ending) ?? 0) + 1
    this.endings.set(ending, count)
    this.advance({ key: keyOf(visit.name, visit.ending, count), started: [], matched: 0 })
  }

  /** Yields the timeout that cut a call short, which is then kept and dropped with that outcome. */
  handOver({ cutBy }: Visit): Array<EndedSleep> | undefined {
    if (cutBy !== undefined) this.unpinned.delete(cutBy)
    return cutBy && [cutBy]
  }

  /** Saves the other sleeps that have ended. */
  pin(): void {
    const all = [...this.unpinned]
    for (let from = 0; from < all.length; from += perRecord) {
      this.journal.amend(`(sleeps from ${all[from]!.id})`, { sleeps: all.slice(from, from + perRecord) })
    }
    this.unpinned.clear()
  }

  /** Steps that run again get their timeouts and backoffs in full. */
  release(visits: ReadonlyArray<Visit>): void {
    const timeouts = new Set(visits.map(({ cutBy }) => cutBy?.id))
    const backoffs = new Set(
      [...new Set(visits.map(({ name }) => name))].flatMap((name) =>
        Array.from(
          { length: (this.endings.get(`Failed ${name}`) ?? 1) - 1 },
          (_, each) => keyOf(name, "Failed", each + 1)
        )
      )
    )
    for (const { name, sleeps = [] } of this.journal.records()) {
      const kept = sleeps.filter(({ after, id }) => !timeouts.has(id) && !backoffs.has(after))
      if (kept.length < sleeps.length) this.journal.amend(name!, { sleeps: kept })
    }
  }

  private advance(next: Event): void {
    if (this.event.sleep !== undefined) {
      for (const visit of this.open) {
        if (!this.cuts.has(visit) && wasInterrupted(visit.fiber)) this.cuts.set(visit, this.event)
      }
    }
    this.event = next
  }

  private note({ key, started }: Event, { millis, place }: Sleep): EndedSleep {
    // JSON has no Infinity.
    const beside = started.slice(0, maxBeside).flatMap((other) =>
      other.place === place || other.millis === Infinity ? [] : other.millis
    )
    const ended = { id: this.nextId++, after: key, place, of: started.length, millis, beside, index: this.delivered }
    this.unpinned.add(ended)
    return ended
  }

  private match(event: Event): void {
    const { key, matched, started } = event
    if (matched === started.length) return
    event.matched = started.length
    const claim = (fits: (sleep: Sleep, saved: EndedSleep) => boolean): void => {
      for (const saved of this.saved.get(key)!.filter((each) => this.unclaimed.has(each))) {
        const isFit = (sleep: Sleep | undefined) => sleep !== undefined && !sleep.saved && fits(sleep, saved)
        const sleep = isFit(started[saved.place]) ? started[saved.place] : started.find(isFit)
        if (sleep === undefined) continue
        sleep.saved = saved
        this.unclaimed.delete(saved)
        if (started.length > 1 && (sleep.millis !== saved.millis || saved.beside.includes(saved.millis))) {
          this.guessedFrom = Math.min(this.guessedFrom, saved.index)
        }
      }
    }
    claim(({ millis }, saved) => millis === saved.millis)
    // If the code has gained or lost a sleep, a place says nothing.
    claim(({ millis }, { beside, of }) => of === started.length && millis < Infinity && !beside.includes(millis))
  }
}
