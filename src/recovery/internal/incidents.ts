/** Turns a condition that any process may observe, any number of times, into one incident. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import { Incident, Notifier } from "../Notifier.js"
import * as Evidence from "./evidence.js"

const space = "incidents"
const Stored = Schema.Struct({ incident: Incident, sendingSince: Schema.optional(Schema.Number) })
type Stored = typeof Stored.Type

/** How long a notice that nobody confirmed waits before it is sent again. */
const resendMillis = 60_000

export type Topic = Pick<Incident, "kind" | "subject">
export type Condition = Pick<Incident, "severity" | "message">

const advance = (was: Stored | undefined, topic: Topic, is: Condition | undefined, now: number): Stored | undefined => {
  const sending = (incident: Incident): Stored => ({ incident, sendingSince: now })
  const open = was?.incident.status === "Resolved" ? undefined : was?.incident
  if (open === undefined && is !== undefined) {
    const id = Records.digest(topic.kind, topic.subject, String(now)).slice(0, 16)
    return sending({ id, ...topic, ...is, status: "Opened", openedAt: now })
  }
  if (open !== undefined && is === undefined) return sending({ ...open, status: "Resolved" })
  if (open?.severity === "Ticket" && is?.severity === "Page") return sending({ ...open, ...is, status: "Escalated" })
  if (was?.sendingSince !== undefined) return now - was.sendingSince >= resendMillis ? sending(was.incident) : undefined
  // Easing off is no news, but is noted so that the next rise pages again.
  return open?.severity === "Page" && is?.severity === "Ticket" ? { incident: { ...open, ...is } } : undefined
}

/** Yields whether the incident was delivered. */
const send = (incident: Incident): Effect.Effect<boolean> =>
  Effect.matchCauseEffect(Effect.flatMap(Notifier, (notifier) => notifier.notify(incident)), {
    onSuccess: () => Effect.succeed(true),
    onFailure: (cause) =>
      Effect.as(Effect.logError(`Could not deliver an incident, and will try again: ${incident.message}`, cause), false)
  })

const delivered = ({ incident }: Stored): Stored | undefined =>
  incident.status === "Resolved" ? undefined : { incident }

/** One topic as one process follows it. It remembers the incident, so that it can go on while the store is down. */
export class Alarm {
  private known: Stored | undefined
  /** The incident that the store last held, if `known` has changed since. */
  private unsaved: { readonly storedId: string | undefined } | undefined
  private readonly topic: Topic

  constructor(topic: Topic) {
    this.topic = topic
  }

  /** Says that the condition holds now, or with `undefined` that it does not. */
  observe(store: Service, is: Condition | undefined): Effect.Effect<void, StoreError> {
    return Effect.gen(this, function*() {
      const { topic } = this
      const address = { space, key: Records.keyOf(`${topic.kind} ${topic.subject}`) }
      const now = yield* Clock.currentTimeMillis
      const [state, next] = yield* Records.modify(
        store,
        Stored,
        address,
        (current) =>
          Effect.map(Evidence.salvage(store, current), (stored) => {
            const isOurs = this.unsaved !== undefined && this.unsaved.storedId === stored?.incident.id
            const was = isOurs ? this.known : stored
            const next = advance(was, topic, is, now)
            const state = next ?? was
            const isUnchanged = state === stored && (stored !== undefined || current === undefined)
            return { result: [state, next] as const, write: isUnchanged ? undefined : state ?? null }
          })
      )
      this.known = state
      this.unsaved = undefined
      if (next?.sendingSince === undefined || !(yield* send(next.incident))) return
      this.known = delivered(next)
      this.unsaved = { storedId: next.incident.id }
      const value = this.known && Records.seal(address, this.known)
      yield* store.swap({ ...address, expected: Records.seal(address, next), value })
      this.unsaved = undefined
    })
  }

  /** As `observe`, with no store. Each process then opens an incident of its own. */
  observeAlone(is: Condition | undefined): Effect.Effect<void> {
    return Effect.gen(this, function*() {
      const next = advance(this.known, this.topic, is, yield* Clock.currentTimeMillis)
      if (next === undefined) return
      this.unsaved ??= { storedId: this.known?.incident.id }
      this.known = next
      if (next.sendingSince !== undefined && (yield* send(next.incident))) this.known = delivered(next)
    })
  }
}

/** Says that a condition holds now, or with `undefined` that it does not. */
export const observe = (store: Service, topic: Topic, is: Condition | undefined): Effect.Effect<void, StoreError> =>
  Effect.suspend(() => new Alarm(topic).observe(store, is))

const readAll = (store: Service): Effect.Effect<Array<Incident>, StoreError> =>
  Effect.map(
    Records.readAll(store, Stored, space),
    (all) => all.flatMap((opened) => Records.intact(opened)?.incident ?? [])
  )

/** The subjects that have an incident of one kind. */
export const subjects = (store: Service, kind: Incident["kind"]): Effect.Effect<Array<string>, StoreError> =>
  Effect.map(readAll(store), (all) => all.flatMap((incident) => incident.kind === kind ? [incident.subject] : []))

/** The incidents that are not resolved, the oldest first. */
export const unresolved = (store: Service): Effect.Effect<Array<Incident>, StoreError> =>
  Effect.map(
    readAll(store),
    (all) => all.filter(({ status }) => status !== "Resolved").sort((a, b) => a.openedAt - b.openedAt)
  )
