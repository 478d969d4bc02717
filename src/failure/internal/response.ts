/** Takes a whole response apart: JSON, a stream of events, a page or plain text. */
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { parseJson } from "../../util/json.js"
import { header, type HeadersInput, isObject } from "../../util/read.js"
import { describe, type Finding, type Options } from "../describe.js"
import type { Failure } from "../Failure.js"
import { classifyPayload } from "../payload.js"
import { faultInReply, faultInStream } from "../reply.js"
import { examine, judge, overrule, requestIdOf } from "../verdict.js"
import { isHtml, read } from "./report.js"

/** An HTTP response that has been read. */
export interface Response {
  readonly status: number
  /** A plain record in any case, fetch's `Headers` or Effect's. */
  readonly headers?: HeadersInput | undefined
  /** The text or bytes as they came, or parsed JSON. Leave it out to judge by the status and headers alone. */
  readonly body?: unknown
}

interface Event {
  readonly name: string | undefined
  readonly data: unknown
}

const jsonOrText = (text: string): unknown => Either.getOrElse(parseJson(text), () => text)

const lines = (body: string): Array<string> => body.trim().split(/\r\n?|\n/)

const serverSentEvents = (body: string): Array<Event> => {
  const events: Array<Event> = []
  let name: string | undefined
  let data: Array<string> = []
  for (const line of [...lines(body), ""]) {
    if (line.startsWith("event:")) name = line.slice(6).trim()
    else if (line.startsWith("data:")) data.push(line.slice(5).trim())
    // llama.cpp has sent errors in a field of their own, and gateways write bare JSON into an open stream.
    else if (line.startsWith("error:")) events.push({ name: "error", data: jsonOrText(line.slice(6)) })
    else if (line.startsWith("{")) events.push({ name, data: jsonOrText(line) })
    else if (line === "") {
      if (data.length > 0 || name === "error") events.push({ name, data: jsonOrText(data.join("\n")) })
      name = undefined
      data = []
    }
  }
  return events
}

/** The events of a body that is server-sent events or lines of JSON. */
const eventsOf = (body: string): Array<Event> | undefined => {
  const start = body.trimStart()
  const isStream = /^(?:data|event|id|retry|error)?:/.test(start) ||
    (start.startsWith("{") && start.includes("\n") && isObject(jsonOrText(start.slice(0, start.indexOf("\n")))))
  return isStream ? serverSentEvents(body) : undefined
}

/** Whether a 200 holds nothing but the fields of an error, as in `{ "detail": "Not Found" }`. */
const isBareError = (json: unknown): boolean =>
  isObject(json) && [json.message, json.msg, json.detail].some((said) => typeof said === "string") &&
  Object.entries(json).every(([key, value]) =>
    value === null || /^(?:message|msg|detail|code|type|param|status(?:_?code)?|request_?id)$/i.test(key)
  )

const isMedia = (response: Response): boolean =>
  /^(?:audio|image|video)\//i.test(header(response.headers, "content-type") ?? "")

const conclude = (finding: Finding, { headers, status }: Response, options: Options): Failure =>
  describe(overrule({ requestId: requestIdOf(headers), ...finding, status }, [], headers, options), options)

const inSuccess = (body: unknown, response: Response, options: Options): Option.Option<Failure> => {
  const found = (finding: Finding | undefined) =>
    Option.map(Option.fromNullable(finding), (finding) => conclude(finding, response, options))
  const inStream = (events: ReadonlyArray<Event>) => {
    for (const { data, name } of events) {
      const failure = classifyPayload(data, response, { ...options, event: name })
      if (Option.isSome(failure)) return failure
    }
    return found(faultInStream(events.map((event) => event.data)))
  }
  const inJson = (json: unknown) =>
    Array.isArray(json) && json.length > 0
      ? inStream(json.map((data) => ({ name: undefined, data })))
      : Option.orElse(
        classifyPayload(json, response, options),
        () => found(isBareError(json) ? examine(json, response, options, "BadGateway") : faultInReply(json))
      )

  if (typeof body !== "string") return inJson(body)
  const parsed = parseJson(body)
  if (Either.isRight(parsed)) return inJson(parsed.right)
  const events = eventsOf(body)
  if (events !== undefined) return inStream(events)
  // Only a page is quoted: broken JSON or plain text may be the model's output.
  return found({
    reason: "BadGateway",
    detail: isHtml(body)
      ? `The body is an HTML page: ${read(body).messages.join(" ").slice(0, 2048)}`
      : `The body ${parsed.left}`
  })
}

const errorBody = (body: unknown): unknown =>
  typeof body !== "string"
    ? body
    : Either.getOrElse(parseJson(body), () => {
      const events = eventsOf(body) ?? []
      return events.length === 0 ? body : events.slice(-4).map((event) => event.data)
    })

export const classifyResponse = (response: Response, options: Options): Option.Option<Failure> => {
  const { headers, status } = response
  const body = response.body instanceof Uint8Array || response.body instanceof ArrayBuffer
    ? new TextDecoder().decode(response.body)
    : response.body
  if (!(status >= 200 && status < 400)) return Option.some(judge(errorBody(body), response, options))
  if (options.expect === "any") return Option.none()
  if (status < 300) return body === undefined || isMedia(response) ? Option.none() : inSuccess(body, response, options)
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
