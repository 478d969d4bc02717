/** The console's requests. Each is one call of `Operations`, so the page can do nothing that the commands cannot. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import { Letter } from "../recovery/DeadLetters.js"
import { Action, type Service, states } from "../recovery/Operations.js"
import type { StoreError } from "../store/Store.js"

/** What the page is told about the console that serves it. */
export interface Session {
  /** Where the store is, with no password. */
  readonly store: string
  /** The name that actions are recorded under, unless the page gives another. */
  readonly operator: string
  readonly readOnly: boolean
}

export interface Refusal {
  readonly status: number
  readonly message: string
}

export type Answer = Effect.Effect<unknown, Refusal | StoreError>

const decoding = <A, I>(schema: Schema.Schema<A, I>, use: (value: A) => Answer) => (input: unknown): Answer =>
  ParseResult.decodeUnknown(schema, { onExcessProperty: "error" })(input).pipe(
    Effect.mapError((issue): Refusal => {
      const [{ message = "", path = [] } = {}] = ParseResult.ArrayFormatter.formatIssueSync(issue)
      return {
        status: 400,
        message: `The request is not valid at ${path.map(String).join(".") || "its top"}: ${message.slice(0, 200)}`
      }
    }),
    Effect.flatMap(use)
  )

const text = Schema.optional(Schema.String)

export const queries = (operations: Service, session: Session): ReadonlyMap<string, (query: unknown) => Answer> =>
  new Map<string, (query: unknown) => Answer>([
    ["session", () => Effect.succeed(session)],
    ["status", () => operations.status],
    [
      "runs",
      decoding(
        Schema.Struct({ state: Schema.optional(Schema.Literal(...states)), task: text, after: text }),
        operations.runs
      )
    ],
    [
      "run",
      decoding(Schema.Struct({ id: Schema.String }), ({ id }) =>
        Effect.flatMap(
          operations.run(id),
          Option.match({
            onNone: () =>
              Effect.fail({ status: 404, message: "There is no run with this id. It may have been removed." }),
            onSome: Effect.succeed
          })
        ))
    ],
    ["inbox", decoding(Schema.Struct({ task: text }), operations.inbox)],
    ["groups", decoding(Schema.Struct({ task: text }), operations.groups)],
    [
      "letters",
      decoding(
        Schema.Struct({ state: Schema.optional(Letter.fields.state), task: text, fingerprint: text, after: text }),
        operations.letters
      )
    ],
    ["history", () => operations.history(200)]
  ])

export const perform = (operations: Service, { operator }: Session): (body: unknown) => Answer =>
  decoding(
    Schema.Struct({
      action: Action,
      dryRun: Schema.optional(Schema.Boolean),
      by: Schema.optional(Schema.String.pipe(Schema.maxLength(100)))
    }),
    ({ action, by, dryRun }) => operations.perform(action, { by: `${by?.trim() || operator} (console)`, dryRun })
  )
