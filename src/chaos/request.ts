/** A request as the other side sees it. */
import type * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as Either from "effect/Either"
import { decoded } from "../failure/bytes.js"
import { parseJson } from "../util/json.js"

/**
 * A request as it arrived.
 *
 * @since 0.1.0
 * @category models
 */
export interface Request {
  readonly method: string
  readonly url: string
  readonly host: string
  readonly headers: Readonly<Record<string, string>>
  /** Parsed if it is JSON, else text, and undefined if there is none or it is a stream. */
  readonly body: any
  /** Milliseconds by `Clock`. */
  readonly at: number
}

const bodyOf = ({ body }: HttpClientRequest.HttpClientRequest): unknown => {
  const raw = body._tag === "Uint8Array" || body._tag === "Raw" ? body.body : undefined
  const text = decoded(raw)
  return typeof text === "string" ? Either.getOrElse(parseJson(text), () => text) : undefined
}

export const observe = (request: HttpClientRequest.HttpClientRequest, url: URL, at: number): Request => ({
  method: request.method,
  url: url.href,
  host: url.host,
  headers: { ...request.headers },
  body: bodyOf(request),
  at
})

export type Api = "anthropic" | "openai" | "groq" | "responses" | "gemini" | "embeddings" | "other"

export const apiOf = ({ url }: Request): Api => {
  const path = url.replace(/\/*(?:[?#].*)?$/s, "")
  if (path.endsWith("/v1/messages")) return "anthropic"
  if (path.endsWith("/responses")) return "responses"
  if (path.endsWith("/embeddings")) return "embeddings"
  if (/:(?:streamG|g)enerateContent$/.test(path)) return "gemini"
  return path.endsWith("/openai/v1/chat/completions") ? "groq" : path.endsWith("/chat/completions") ? "openai" : "other"
}

export const wantsStream = ({ body, url }: Request): boolean =>
  body?.stream === true || url.includes(":streamGenerateContent")
