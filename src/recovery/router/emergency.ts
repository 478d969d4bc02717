/** Emergency mode: for a while, every guarded call in the program meets an open breaker. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberHandle from "effect/FiberHandle"
import * as Option from "effect/Option"
import type { Scope } from "effect/Scope"
import { currentGuards } from "../../policy/engine/ambient.js"
import type { Guard } from "../../policy/engine/guard.js"
import { register } from "../../runtime/fiberLocal.js"
import { monotonicNow } from "../../runtime/Timers.js"
import { digest } from "../../store/records.js"
import { roughly } from "../../util/words.js"
import { Degradation } from "../Degradation.js"
import { type Incident, Notifier } from "../Notifier.js"
import { EmergencyGate } from "./EmergencyGate.js"

export interface Emergency {
  readonly isOn: Effect.Effect<boolean>
  readonly declare: (why: string) => Effect.Effect<void>
  readonly end: Effect.Effect<void>
}

const notify = (incident: Incident): Effect.Effect<void> =>
  Effect.flatMap(Notifier, (notifier) => notifier.notify(incident)).pipe(
    Effect.catchAllCause((cause) => Effect.logError(`Could not deliver an incident: ${incident.message}`, cause))
  )

const degrade = (millis: number | undefined): Effect.Effect<void> =>
  Effect.flatMap(
    Effect.serviceOption(Degradation),
    Option.match({ onNone: () => Effect.void, onSome: (service) => service.suspendAll(millis) })
  )

export const makeEmergency = (millis: number): Effect.Effect<Emergency, never, Scope> =>
  Effect.gen(function*() {
    const timer = yield* FiberHandle.make()
    const gate = new EmergencyGate()
    yield* register<Guard>(currentGuards, gate)
    const isOn = Effect.map(monotonicNow, (now) => now < gate.until)
    const declare = (why: string): Effect.Effect<void> =>
      Effect.gen(function*() {
        const openedAt = yield* Clock.currentTimeMillis
        const now = yield* monotonicNow
        if (now < gate.until) return
        gate.until = now + millis
        const message = `${why} Every guarded call is refused for ${roughly(millis)}.`
        const incident: Incident = {
          id: digest(why, String(openedAt)).slice(0, 16),
          kind: "Emergency",
          subject: "all",
          severity: "Page",
          status: "Opened",
          message,
          openedAt
        }
        yield* degrade(millis)
        yield* notify(incident)
        const over = Effect.suspend(() => {
          gate.until = -Infinity
          return Effect.zipRight(degrade(undefined), notify({ ...incident, status: "Resolved" }))
        })
        yield* FiberHandle.run(
          timer,
          Effect.ensuring(Effect.interruptible(Effect.sleep(gate.until - (yield* monotonicNow))), over).pipe(
            Effect.uninterruptible
          )
        )
      })
    return { isOn, declare, end: FiberHandle.clear(timer) }
  })
