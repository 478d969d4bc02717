/**
 * Where incidents go. By default they are logged.
 *
 * @since 0.1.0
 */
import * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import * as Classify from "../failure/Classify.js"
import { currentGuards } from "../policy/engine/ambient.js"
import { currentListeners } from "../policy/events/listeners.js"
import * as Policy from "../policy/Policy.js"
import { withLocal } from "../runtime/fiberLocal.js"

/**
 * Something that a person should know of. One condition is one incident, however many processes see it.
 *
 * @since 0.1.0
 * @category schemas
 */
export const Incident = Schema.Struct({
  id: Schema.String,
  kind: Schema.Literal("BurnRate", "BudgetEmpty", "LettersParked", "QueueDepth", "QueueAge", "Emergency"),
  /** The dependency or the group of letters. */
  subject: Schema.String,
  severity: Schema.Literal("Page", "Ticket"),
  status: Schema.Literal("Opened", "Escalated", "Resolved"),
  message: Schema.String,
  openedAt: Schema.Number
})

/**
 * Something that a person should know of.
 *
 * @since 0.1.0
 * @category models
 */
export type Incident = typeof Incident.Type

/**
 * Delivers incidents. One that fails is sent again later, so a receiver may see an `id` and `status` twice.
 *
 * @since 0.1.0
 * @category models
 */
export interface Service {
  readonly notify: (incident: Incident) => Effect.Effect<void, unknown>
}

const headline = ({ kind, message, severity, status }: Incident): string =>
  `${severity} ${kind} ${status.toLowerCase()}: ${message}`

const log = (incident: Incident): Effect.Effect<void> => {
  const level = incident.status === "Resolved"
    ? Effect.logInfo
    : incident.severity === "Page"
    ? Effect.logError
    : Effect.logWarning
  return Effect.annotateLogs(level(headline(incident)), { incident: incident.id })
}

/**
 * The notifier as a service. It needs no Layer unless you want another.
 *
 * @since 0.1.0
 * @category services
 */
export class Notifier extends Context.Reference<Notifier>()("effect-resilience/Notifier", {
  defaultValue: (): Service => ({ notify: log })
}) {}

/**
 * A notifier of your own.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = (notify: Service["notify"]): Layer.Layer<never> =>
  Layer.succeed(Notifier, { notify }) as Layer.Layer<never>

/** Chat services read these three as markup. */
const escape = (text: string): string => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")

/**
 * Logs each incident and posts it as JSON, with a `text` that chat services show. The URL is treated as a secret.
 *
 * @since 0.1.0
 * @category layers
 */
export const layerWebhook = (
  options: { readonly url: Redacted.Redacted; readonly headers?: Readonly<Record<string, string>> | undefined }
): Layer.Layer<never, never, HttpClient.HttpClient> =>
  Layer.unwrapEffect(Effect.gen(function*() {
    const url = Redacted.value(options.url).trim()
    if (!/^https?:\/\//.test(url) || !URL.canParse(url)) {
      throw new RangeError("The webhook's url must be an http:// or https:// URL")
    }
    const client = HttpClient.withScope(HttpClient.withTracerDisabledWhen(yield* HttpClient.HttpClient, () => true))
    const policy = yield* Policy.make({ name: "the webhook", timeout: "10 seconds", deadline: "30 seconds" })
    const classifying = {
      provider: policy.name,
      expect: "any",
      secrets: [new URL(url).pathname.slice(1), ...Object.values(options.headers ?? {})]
    } as const
    const post = (incident: Incident) =>
      Effect.suspend(() =>
        HttpClientRequest.post(url, {
          headers: { ...options.headers, "idempotency-key": `${incident.id}-${incident.status}` }
        }).pipe(
          HttpClientRequest.bodyUnsafeJson({ ...incident, text: escape(headline(incident)) }),
          client.execute
        )
      ).pipe(
        Effect.mapError((error) => Classify.error(error, classifying)),
        Effect.flatMap(({ headers, status }) =>
          Option.match(Classify.response({ status, headers }, { ...classifying, expect: "model" }), {
            onNone: () => Effect.void,
            onSome: Effect.fail
          })
        ),
        Effect.scoped
      )
    // An emergency must not hold back the news of itself.
    return layer((incident) =>
      Effect.zipRight(log(incident), Policy.protect(post(incident), policy)).pipe(
        (sent) => withLocal(sent, currentGuards, []),
        (sent) => withLocal(sent, currentListeners, [])
      )
    )
  }))
