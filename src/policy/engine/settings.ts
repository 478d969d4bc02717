/** What the engine knows of one dependency. It is built once from options, and shared by every call. */
import type { Phase } from "../../failure/Failure.js"
import { ChangeLog } from "../events/ChangeLog.js"
import { makePlan, type Plan } from "./backoff.js"
import { type Classifier, classifier } from "./classifier.js"
import type { Guard, HoldSettings } from "./guard.js"
import { Load } from "./Load.js"
import { noTimeouts, type Timeouts } from "./timeouts.js"

/** The guards for the requests that use one key and one model. */
export interface Partition {
  /** A digest of the key and the model. Undefined where the engine knows of neither. */
  readonly id: string | undefined
  /** In the order that their permits are acquired. */
  readonly guards: ReadonlyArray<Guard>
}

/** When a second request is sent beside a slow one, and where. */
export interface Hedging {
  /** Undefined while it is not known. */
  readonly delayMillis: number | undefined
  readonly to: "same" | "next" | undefined
}

export interface Settings<E = unknown> {
  readonly name: string
  readonly plan: Plan
  readonly timeouts: Timeouts
  readonly deadlineMillis: number
  readonly classify: Classifier<E>
  /** The guards of a request that brings no partition of its own. */
  readonly partition: Partition
  readonly hold: HoldSettings | undefined
  readonly hedging: Hedging | undefined
  /** How long calls wait for an outage to end. */
  readonly patienceMillis: number
  /** Whether a call with nowhere else to go waits for the target, through an outage or for room. */
  readonly isPatient: boolean
  readonly load: Load
  readonly log: ChangeLog
  /** The environment variable that sets a limit, for messages. */
  readonly variable?: ((phase: Phase) => string | undefined) | undefined
}

/** The name of a dependency that was given none. */
export const unnamed = "the call"

const noRetries = makePlan(false)

/** Settings for a guard that is used on its own, with no retry and no timeout beside it. */
export const loneSettings = (guard: Guard, overrides: Partial<Settings>): Settings => ({
  name: unnamed,
  plan: noRetries,
  timeouts: noTimeouts,
  deadlineMillis: Infinity,
  classify: classifier(undefined),
  partition: { id: undefined, guards: [guard] },
  hold: undefined,
  hedging: undefined,
  patienceMillis: 0,
  isPatient: false,
  load: new Load(),
  log: new ChangeLog(),
  ...overrides
})
