/** One request of `createFetch` to one URL, as the relay sees it. Each hop of a redirect is a call of its own. */
import * as Effect from "effect/Effect"
import type * as Classify from "../../failure/Classify.js"
import type { Failure } from "../../failure/Failure.js"
import type { PartitionOf } from "../../http/partition.js"
import type { Delivery, Kept } from "../../http/relay/Reception.js"
import type { Call, Relayed } from "../../http/relay/relay.js"
import { fieldsOf, secretsIn } from "../../http/secrets.js"
import type { Dependency } from "../../policy/build.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import type { Partition } from "../../policy/engine/settings.js"
import { at } from "../../util/read.js"
import { estimateTokens } from "../../wire/modelCall.js"
import { directDispatcher, sendDirect } from "./direct.js"
import { dispatcherFor } from "./dispatcher.js"
import { keepBody, type LastError, refusalResponse, toError, withProperStatus } from "./errors.js"
import type { Options } from "./options.js"
import { isLeftToFetch } from "./redirect.js"
import { contentOf, type Outgoing, toRequest } from "./request.js"
import { identify, toResponse } from "./response.js"
import { type Answer, send } from "./send.js"
import { holdsAnswer, isDocument, isSafeByDefault, type Traits, traitsOf, wasTurnedDown } from "./traits.js"
import { watch, type Watching } from "./watcher.js"

/** What the calls of one `createFetch` share. */
export interface Shared {
  readonly options: Options
  readonly maxBodyBytes: number
  /** Whether the user set a limit that lasts until a body ends. If not, only a model's reply has any. */
  readonly limitsEveryBody: boolean
  /** Marks our own attempts, which come back to us when we are the global `fetch`. */
  readonly mark: symbol
  /** The global `fetch`, or the one that we replaced if we are the global one. */
  readonly innerFetch: () => typeof fetch
  readonly partitionOf: PartitionOf
  /** For each origin and each partition, until the server next answers. */
  readonly lastErrors: WeakMap<Dependency | Partition, LastError>
  readonly habits: WeakMap<Partition, Watching["habits"]>
}

/** A model call's default. Any other request may be a download or a stream that lasts for hours. */
const modelDeadlineMillis = 30 * 60_000

/** The SDKs retry a 409, which their vendors send when a lock is taken. */
const conflicts: ReadonlyArray<Classify.Rule> = [{ reason: "ServerError", status: [409] }]

export class FetchCall implements Call<Answer, Response> {
  readonly target: Call<Answer, Response>["target"] & { readonly partition: Partition }
  readonly deadlineMillis: number
  readonly classifying: Classify.Options & { readonly secrets: Array<string> }
  /** Short, because an SDK's timeout runs until it has the status. */
  readonly errorMillis = 750
  readonly takesEarlier = true
  private attempts = 0
  /** What `fetch` or a body threw in the latest attempt. */
  private thrown: unknown
  private wasRenewed = false
  private readonly isSafe: boolean
  private readonly isTimed: boolean
  private readonly traits: Traits
  private readonly request: Outgoing
  private readonly dependency: Dependency
  private readonly shared: Shared

  constructor(request: Outgoing, dependency: Dependency, shared: Shared) {
    const { deadline, idempotent, rules } = shared.options
    const traits = traitsOf(request)
    const { hasSdkHabits, headers, isToProvider, modelCall } = traits
    const fields = fieldsOf({ headers, url: request.url.search })
    this.request = request
    this.dependency = dependency
    this.shared = shared
    this.traits = traits
    this.isSafe = idempotent?.(toRequest(request)) ?? isSafeByDefault(request, traits)
    this.isTimed = modelCall !== undefined || shared.limitsEveryBody
    this.deadlineMillis = modelCall !== undefined && deadline === undefined
      ? modelDeadlineMillis
      : dependency.deadlineMillis
    this.classifying = {
      provider: dependency.name,
      rules: hasSdkHabits ? [...rules ?? [], ...conflicts] : rules,
      secrets: secretsIn(fields),
      expect: "model",
      api: isToProvider ? "model" : "other",
      request: modelCall?.body ?? (typeof request.body === "string" ? request.body : undefined)
    }
    const { method, url: { href: url } } = request
    this.target = {
      settings: dependency,
      partition: shared.partitionOf(dependency, { method, url, fields, body: contentOf(request), modelCall }),
      tokens: modelCall && (() => estimateTokens(modelCall)),
      repeatable: (failure) => this.isRepeatable(failure),
      correct: (failure, { canRetry }) => Effect.succeed(canRetry && this.renews(failure) ? "Corrected" : "Uncorrected")
    }
  }

  send(attempt: AttemptContext): ReturnType<typeof send> {
    this.attempts++
    this.thrown = undefined
    const { classifying: options, request, shared, traits: { headers, modelCall } } = this
    const mayBeDirect = modelCall !== undefined && shared.options.fetch === undefined && this.hook === undefined
    const dispatcher = mayBeDirect ? directDispatcher(shared.innerFetch(), request, headers) : undefined
    if (dispatcher === undefined) return this.sendThroughFetch(attempt)
    return Effect.flatMap(
      sendDirect(attempt, dispatcher, request, { headers, options, onThrown: (error) => this.thrown = error }),
      (sent) => sent === undefined ? this.sendThroughFetch(attempt) : Effect.succeed(sent)
    )
  }

  delivery(response: Answer): Delivery {
    const { classifying: options, shared: { lastErrors, maxBodyBytes: maxBytes }, traits: { modelCall } } = this
    lastErrors.delete(this.dependency)
    lastErrors.delete(this.target.partition)
    if (modelCall !== undefined && holdsAnswer(response, modelCall)) {
      const wantsStream = at(modelCall.body, "stream") === true || this.request.url.pathname.includes(":stream")
      const habits = this.shared.habits.get(this.target.partition) ?? {}
      this.shared.habits.set(this.target.partition, habits)
      return { _tag: "Watched", watcher: watch({ head: response, options, wantsStream, maxBytes, habits }) }
    }
    const hasBody = response.hasBody && response.status < 300
    // A 201 or a 202 says that something was done, even if its body is then cut.
    const isDone = this.request.method === "POST" && (response.status !== 200 || modelCall?.isBackground === true)
    return {
      _tag: "Flowing",
      waitsForEnd: hasBody && this.isSafe && !isDone && isDocument(response),
      isTimed: hasBody && this.isTimed
    }
  }

  onFailure({ body, failure: { _tag, code, reason, status }, sent }: Kept<Answer> & { failure: Failure }): void {
    if (_tag !== "Transient" && reason !== "QuotaExhausted") return
    const { lastErrors, options } = this.shared
    // A limit is one caller's own, and an error's body is shown to no request but the one that got it.
    const isLimit = reason === "RateLimited" || reason === "QuotaExhausted"
    const isRequests = this.traits.modelCall === undefined && !options.adaptive && !("pull" in body)
    if (!isLimit) lastErrors.set(this.dependency, { code, reason, status })
    const kept = isRequests ? keepBody(body, sent.response.headers["content-type"]) : undefined
    lastErrors.set(this.target.partition, { code, reason, status, body: kept })
  }

  readonly present = (relayed: Relayed<Answer>): Response => {
    const { failure, response: { headers, status } } = relayed
    const { signal } = this.request
    const proper = failure !== undefined && status < 300 && this.traits.modelCall
      ? withProperStatus(failure)
      : undefined
    if (proper !== undefined) return identify(proper, { url: this.url })
    const sdkRetries = status >= 500 || [408, 409, 429].includes(status) || headers["x-should-retry"] === "true"
    const stopsRetries = failure !== undefined && sdkRetries && this.hasSettled(failure)
    return toResponse(relayed, { url: this.url, signal, stopsRetries, toError: (error) => toError(error, this.thrown) })
  }

  /** Gives the response for a call that got none, or throws what `fetch` would. */
  recover(failure: Failure): Response {
    const { lastErrors, options } = this.shared
    const own = lastErrors.get(this.target.partition)
    const isOurs = failure.reason === "CircuitOpen" || failure.reason === "Shed"
    // Plain `fetch` would have had a response, and the user has asked for no breaker.
    const isUnasked = failure.reason === "CircuitOpen" && !options.breaker && own !== undefined
    const isRefusal = this.attempts === 0 && (!isOurs || isUnasked || this.traits.hasSdkHabits)
    const last = own ?? (isOurs ? lastErrors.get(this.dependency) : undefined)
    const response = isRefusal && failure.reason !== "Timeout" ? refusalResponse(failure, last) : undefined
    if (response === undefined) throw toError(failure, this.thrown)
    return identify(response, { url: this.url })
  }

  private get url(): string {
    return this.request.url.href.split("#", 1)[0]!
  }

  private sendThroughFetch(attempt: AttemptContext): ReturnType<typeof send> {
    return send(attempt, {
      options: this.classifying,
      checksIntegrity: Boolean(this.request.init.integrity),
      start: (signal) => this.start(attempt, signal),
      onThrown: (error) => {
        this.thrown = error
        attempt.excused ||= this.request.upload?.hasFailed === true
      }
    })
  }

  /** Whether an SDK's retries would multiply ours, or run into a hold. What we would not retry is left to it. */
  private hasSettled(failure: Failure): boolean {
    if (this.attempts > 1) return true
    return this.traits.hasSdkHabits && this.dependency.plan.maxAttempts > 1 &&
      (failure.reason === "QuotaExhausted" || (failure._tag === "Transient" && this.isRepeatable(failure)))
  }

  /** Without a failure: whether the request can be hedged. */
  private isRepeatable(failure: Failure | undefined): boolean {
    const { request } = this
    if (failure === undefined) return this.isSafe && request.upload === undefined
    // Nothing here can shorten an answer, so one that ran into its limit would do so again.
    if (failure.reason === "Truncated" || request.upload?.isRepeatable === false) return false
    if (failure.shouldRetry === false) return false
    // When `fetch` follows redirects, the connection that failed may be a later hop's.
    const neverLeft = failure.phase === "connect" && !isLeftToFetch(request)
    return this.isSafe || neverLeft || (this.shared.options.idempotent === undefined && wasTurnedDown(failure))
  }

  private get hook(): Options["headers"] {
    return this.request.isForeign ? undefined : this.shared.options.headers
  }

  private renews({ reason }: Failure): boolean {
    if (reason !== "Auth" || this.hook === undefined || this.wasRenewed) return false
    return this.wasRenewed = true
  }

  private async headersFor(attempt: AttemptContext, hook: NonNullable<Options["headers"]>): Promise<Headers> {
    const { number, previous } = attempt
    // Whatever goes wrong in the hook is not the server's fault.
    attempt.excused = true
    const added = new Headers(await hook({ request: toRequest(this.request), number, previous }))
    attempt.excused = false
    this.classifying.secrets.push(...secretsIn([...added]))
    const headers = new Headers(this.request.headers)
    added.forEach((value, name) => headers.set(name, value))
    return headers
  }

  private async start(attempt: AttemptContext, signal: AbortSignal): Promise<Response> {
    const { hook, request, shared: { mark, options }, traits } = this
    const { body, init: given, method, source, upload, url } = request
    const headers = hook === undefined ? request.headers : await this.headersFor(attempt, hook)
    // Given a form and a signal that has aborted, Node 24's `fetch` leaves a rejection unhandled.
    signal.throwIfAborted()
    const follows = (given.redirect ?? "follow") === "follow" && (hook !== undefined || !isLeftToFetch(request))
    const init: RequestInit = {
      ...given,
      method,
      headers,
      body: upload?.open(signal) ?? body ?? null,
      signal,
      ...follows && { redirect: "manual" },
      [mark]: true
    }
    if (upload !== undefined) Object.assign(init, { duplex: "half" })
    if (options.fetch !== undefined) {
      return options.fetch.call(undefined, url.href, { ...init, headers: Object.fromEntries(headers) })
    }
    // A Request may hold a dispatcher, such as a proxy, which ours would replace.
    if (source !== undefined && traits.modelCall === undefined && options.timeout === undefined) {
      return fetch(source, init)
    }
    const limits = this.isTimed ? { headersTimeout: 0, bodyTimeout: 0 } : { headersTimeout: 0 }
    const dispatcher = dispatcherFor(at(given, "dispatcher"), attempt, limits)
    return fetch(url.href, dispatcher === undefined ? init : Object.assign(init, { dispatcher }))
  }
}
