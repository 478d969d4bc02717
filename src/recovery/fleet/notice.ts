/** What one process tells the others about a provider, as it is stored. */
import * as Schema from "effect/Schema"
import { PermanentReason, TransientReason } from "../../failure/Failure.js"

export const space = "holds"

/** Its times are milliseconds since the epoch. */
export const Notice = Schema.Struct({
  /** The provider's name. For one key and model, `#` and a digest of the two follow it. */
  provider: Schema.String,
  until: Schema.Number,
  reason: Schema.Union(TransientReason, PermanentReason),
  since: Schema.optional(Schema.Number),
  /** The estimated size of the request that was refused. */
  tokens: Schema.optional(Schema.Number),
  /** The failure that opened a breaker. Left out when it was tripped by hand. */
  cause: Schema.optional(Schema.String)
})

export type Notice = typeof Notice.Type

export const subjectOf = (name: string, partition: string | undefined): string =>
  partition === undefined ? name : `${name}#${partition}`
