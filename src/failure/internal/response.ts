/** Takes a whole response apart: JSON, a stream of events, a page or plain text. */
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { header, type HeadersInput, isObject } from "../../util/read.js"
import { readReply } from "../../wire/dialects.js"
import { errorIn } from "../../wire/errors.js"
import { parseBounded } from "../../wire/json.js"
import { followsToolResult } from "../../wire/modelCall.js"
import type { Reply } from "../../wire/reply.js"
import { EventParser } from "../../wire/sse.js"
import { endingOf } from "../../wire/stops.js"
import { StreamReader } from "../../wire/StreamReader.js"
import { decoded } from "../bytes.js"
import type { Finding, Options } from "../describe.js"
import type { Failure } from "../Failure.js"
import { faultInReply, streamFailure } from "../reply.js"
import { conclude, examine, judge } from "../verdict.js"
import { isHtml, read } from "./report.js"

/**
 * An HTTP response that has been read.
 *
 * @since 0.1.0
 * @category models
 */
export interface Response {
  readonly status: number
  /** A plain record in any case, fetch's `Headers` or Effect's. */
  readonly headers?: HeadersInput | undefined
  /** The text or bytes as they came, or parsed JSON. Leave it out to judge by the status and headers alone. */
  readonly body?: unknown
}

/** The most that is held of a stream that is judged whole. */
const maxHeldBytes = 64 * 1024 * 1024

const jsonOrText = (text: string): unknown => Either.getOrElse(parseBounded(text), () => text)

/** Whether a body is server-sent events or lines of JSON. */
const isStream = (body: string): boolean =>
  /^(?:data|event|id|retry|error)?:/.test(body) ||
  (body.startsWith("{") && body.includes("\n") && isObject(jsonOrText(body.slice(0, body.indexOf("\n")))))

/** Whether a 200 holds nothing but the fields of an error, as in `{ "detail": "Not Found" }`. */
const isBareError = (json: unknown): boolean =>
  isObject(json) &&
  [json.message, json.msg, json.detail, json.error_msg, json.errorMessage].some((said) => typeof said === "string") &&
  Object.entries(json).every(([key, value]) =>
    value === null ||
    /^(?:message|msg|detail|code|type|param|id|error_?(?:code|msg|message|type)|status(?:_?code)?|request_?id)$/i.test(
      key
    )
  )

const isMedia = (response: Response): boolean =>
  /^(?:audio|image|video)\//i.test(header(response.headers, "content-type") ?? "")

/** A model whose tools have done the work may end its turn with nothing to add. */
const faultIn = (reply: Reply, { request }: Options): Finding | undefined => {
  const finding = faultInReply(reply)
  if (finding?.reason !== "EmptyOutput" || reply.stop === undefined || endingOf(reply.stop) !== "Stop") return finding
  const sent = decoded(request)
  return followsToolResult(typeof sent === "string" ? jsonOrText(sent) : sent) ? undefined : finding
}

const inJson = (json: unknown, response: Response, options: Options): Failure | Finding | undefined => {
  const error = errorIn(json)
  if (error !== undefined) return judge(error, response, options)
  if (isBareError(json)) return examine(json, response, options, "BadGateway")
  if (!isObject(json) || Object.keys(json).length === 0) {
    return { reason: "BadGateway", detail: "The body is JSON, but not a model's reply" }
  }
  const reply = readReply(json)
  return reply && faultIn(reply, options)
}

/** `events` is the text of a stream, or the list that Gemini sends when it is not asked for server-sent events. */
const inStream = (
  events: string | ReadonlyArray<unknown>,
  response: Response,
  options: Options
): Failure | Finding | undefined => {
  const reader = new StreamReader({ limit: maxHeldBytes, collect: true })
  if (typeof events === "string") reader.push(events)
  else for (const event of events) reader.pushEvent(event)
  reader.end()
  if (reader.fault !== undefined) return streamFailure(reader.fault, response, options)
  const reply = reader.reply()
  return reply && faultIn(reply, options)
}

const inSuccess = (body: unknown, response: Response, options: Options): Failure | Finding | undefined => {
  const parsed = typeof body === "string" ? parseBounded(body) : Either.right(body)
  if (Either.isRight(parsed)) {
    const json = parsed.right
    return Array.isArray(json) && json.length > 0 ? inStream(json, response, options) : inJson(json, response, options)
  }
  const text = String(body).trimStart()
  if (isStream(text)) return inStream(text, response, options)
  // Only a page is quoted: broken JSON or plain text may be the model's output.
  return {
    reason: "BadGateway",
    detail: isHtml(text)
      ? `The body is an HTML page: ${read(text).messages.join(" ").slice(0, 2048)}`
      : `The body ${parsed.left}`
  }
}

/** An error that comes as a stream is judged by its last events. */
const errorBody = (body: unknown): unknown =>
  typeof body !== "string" ? body : Either.getOrElse(parseBounded(body), () => {
    if (!isStream(body.trimStart())) return body
    let last: ReadonlyArray<string> = []
    const parser = new EventParser(maxHeldBytes, (_, data) => last = [...last.slice(-3), data])
    parser.push(body.trimStart())
    parser.end()
    return last.length === 0 ? body : last.map(jsonOrText)
  })

export const classifyResponse = (response: Response, options: Options): Option.Option<Failure> => {
  const { headers, status } = response
  const body = decoded(response.body)
  if (!(status >= 200 && status < 400)) return Option.some(judge(errorBody(body), response, options))
  if (options.expect === "any") return Option.none()
  if (status < 300) {
    const found = body === undefined || isMedia(response) ? undefined : inSuccess(body, response, options)
    return Option.fromNullable(found && ("_tag" in found ? found : conclude(found, response, options)))
  }
  const location = header(headers, "location")?.split(/[?#]/, 1)[0]
  return Option.some(conclude(
    {
      reason: "InvalidRequest",
      detail: `The server redirects${location ? ` to ${location}` : ""}, and redirects are not followed`,
      advice: "Set the base URL to the final address."
    },
    response,
    options
  ))
}
