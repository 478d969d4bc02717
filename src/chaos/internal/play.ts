/** Plays one fault on one request. Every way of injecting faults comes through here. */
import * as Headers from "@effect/platform/Headers"
import * as Effect from "effect/Effect"
import type { Pull } from "../../http/response.js"
import type { Progress } from "../../policy/engine/frame.js"
import type { Fault, Reply } from "../Fault.js"
import { apiOf, type Request, wantsStream } from "../request.js"
import { answer, asJson, badSample, idHeaders, type Replies, replyTo } from "./answer.js"
import { bodyFor, errorOf, refusalBody } from "./errors.js"
import { toSse } from "./replies.js"
import { breakOff, bytesOf, end, hang, isStream, pieces, type Source, source } from "./source.js"
import { refusalOf } from "./strict/refusal.js"

export interface Stage {
  readonly replies?: Replies | undefined
  /** False to answer requests that the real vendor would refuse. */
  readonly strict?: boolean | undefined
  /** The caller's attempt, if it is in this process. */
  readonly progress?: Progress | undefined
  /** Gets the real response, in place of a made-up good one. */
  readonly upstream?: Effect.Effect<Source, unknown> | undefined
}

const failed = (message: string, code: string): TypeError =>
  new TypeError(message, { cause: Object.assign(new Error(`${code} (injected)`), { code }) })

const waitHeaders = (millis: number | undefined): Record<string, string> =>
  millis === undefined
    ? {}
    : {
      "retry-after": String(Math.ceil(millis / 1000)),
      ...millis % 1000 !== 0 && { "retry-after-ms": String(millis) }
    }

const withBody = (status: number, body: unknown, headers: Record<string, string>): Source =>
  typeof body === "string"
    ? source(status, { ...idHeaders, "content-type": "text/plain", ...headers }, [body])
    : source(status, { ...asJson, ...headers }, [JSON.stringify(body)])

const connection = (
  how: Extract<Fault, { _tag: "Connection" }>["how"],
  progress: Progress | undefined
): Effect.Effect<never, unknown> => {
  switch (how) {
    case "refuse":
      return Effect.fail(failed("fetch failed", "ECONNREFUSED"))
    case "reset":
      return Effect.fail(failed("fetch failed", "ECONNRESET"))
    case "abort":
      return Effect.fail(new DOMException("The operation was aborted.", "AbortError"))
    case "unreachable":
      return Effect.suspend(() => (progress?.expect("connect"), hang))
    case "silence":
      return hang
  }
}

const padded = (good: Source, ping: string, everyMillis: number, forMillis: number): Source => {
  let left = forMillis
  const pull: Pull<unknown> = Effect.suspend(() => {
    if (left <= 0) return good.pull
    const millis = Math.min(everyMillis, left)
    left -= millis
    return Effect.as(Effect.sleep(millis), bytesOf(ping))
  })
  return { ...good, head: { ...good.head, headers: Headers.remove(good.head.headers, "content-length") }, pull }
}

const act = (
  fault: Fault,
  request: Request,
  { progress, replies, strict = true, upstream }: Stage
): Effect.Effect<Source, unknown> => {
  const api = apiOf(request)
  // A scripted error or a broken connection comes first, as it would before a real server had read the request.
  const readsRequest = fault._tag !== "Status" && fault._tag !== "Error" && fault._tag !== "Connection"
  const refusal = strict && readsRequest && upstream === undefined ? refusalOf(request) : undefined
  if (refusal !== undefined) return Effect.succeed(withBody(400, refusalBody(api, refusal), {}))
  const good = (reply: Reply | undefined): Effect.Effect<Source, unknown> =>
    reply === undefined && upstream !== undefined
      ? upstream
      : Effect.sync(() => answer(request, reply ?? replyTo(request, replies)))
  switch (fault._tag) {
    case "Reply":
      return fault.headers === undefined ? good(fault.reply) : Effect.map(good(fault.reply), (whole) => ({
        ...whole,
        head: { ...whole.head, headers: Headers.merge(whole.head.headers, Headers.fromInput(fault.headers)) }
      }))
    case "Status": {
      const { body = bodyFor(api, fault.status), headers, retryAfterMillis, status } = fault
      return Effect.succeed(withBody(status, body, { ...waitHeaders(retryAfterMillis), ...headers }))
    }
    case "Error": {
      const { body, status } = errorOf(api, fault.kind)
      return Effect.succeed(withBody(status, body, waitHeaders(fault.retryAfterMillis)))
    }
    case "ErrorIn200": {
      const { body } = errorOf(api, fault.kind)
      if (!wantsStream(request)) return Effect.succeed(withBody(200, body, {}))
      const event = api === "anthropic" || api === "responses"
        ? { name: "error", data: { type: "error", ...body } }
        : { data: body }
      return Effect.flatMap(good(fault.reply), (whole) => breakOff(whole, fault.after ?? 0, pieces([toSse(event)])))
    }
    case "Connection":
      return connection(fault.how, progress)
    case "Body": {
      const rest = { stall: hang, cut: Effect.fail(failed("terminated", "ECONNRESET")), close: end }[fault.how]
      return Effect.flatMap(good(fault.reply), (whole) => breakOff(whole, fault.after ?? 1, rest))
    }
    case "KeepAlive":
      return Effect.map(good(fault.reply), (whole) => {
        const ping = !isStream(whole)
          ? "\n"
          : api === "anthropic"
          ? toSse({ name: "ping", data: { type: "ping" } })
          : ": keep-alive\n\n"
        return padded(whole, ping, fault.everyMillis, fault.forMillis ?? Infinity)
      })
    case "Sample":
      return Effect.sync(() => badSample(request, fault.how, replyTo(request, replies)))
  }
}

/** It fails, or its body does, with what the client's transport would have thrown. */
export const play = (fault: Fault, request: Request, stage: Stage): Effect.Effect<Source, unknown> =>
  fault.delayMillis
    ? Effect.flatMap(Effect.sleep(fault.delayMillis), () => act(fault, request, stage))
    : act(fault, request, stage)
