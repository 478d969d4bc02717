/** Writes the reply that a provider would give to a request. */
import { at, list } from "../../util/read.js"
import type { Fault, Reply } from "../Fault.js"
import { apiOf, type Request, wantsStream } from "../request.js"
import { embeddingsFor } from "./embeddings.js"
import { exampleOf } from "./example.js"
import { type Content, streamedReply, toSse, wholeReply } from "./replies.js"
import { claudeSignature, encryptedBy, modelOf, vendorOf } from "./signatures.js"
import { type Source, source } from "./source.js"

/**
 * What good replies say: a text, a `Reply`, or a function of the request that gives one or leaves the default.
 *
 * @since 0.1.0
 * @category models
 */
export type Replies = string | Reply | ((request: Request) => string | Reply | undefined)

const greeting = "Hello from the scripted provider."

export const idHeaders = { "request-id": "req_scripted", "x-request-id": "req_scripted" }

export const asJson = { ...idHeaders, "content-type": "application/json" }

const toolsOf = (body: unknown) =>
  list(at(body, "tools", 0, "functionDeclarations") ?? at(body, "tools")).map((tool) => {
    const definition = at(tool, "function") ?? tool
    return {
      name: String(at(definition, "name")),
      schema: at(definition, "parameters") ?? at(definition, "input_schema") ?? at(definition, "parametersJsonSchema")
    }
  })

/** Fits the request's schema, or calls the tool that it demands. */
const usual = ({ body }: Request): Reply => {
  const choice = at(body, "tool_choice")
  const calling = at(body, "toolConfig", "functionCallingConfig")
  const chosen = at(choice, "function", "name") ?? at(choice, "name") ?? at(calling, "allowedFunctionNames", 0)
  const tool = toolsOf(body).find(({ name }) =>
    name === chosen || choice === "required" || at(choice, "type") === "any" ||
    (chosen === undefined && at(calling, "mode") === "ANY")
  )
  if (tool !== undefined) return { toolCalls: [{ name: tool.name, input: exampleOf(tool.schema) }] }
  const format = at(body, "response_format") ?? at(body, "output_config", "format") ?? at(body, "text", "format")
  const schema = at(format, "json_schema", "schema") ?? at(format, "schema") ??
    at(body, "generationConfig", "responseJsonSchema") ?? at(body, "generationConfig", "responseSchema")
  return schema !== undefined
    ? { json: exampleOf(schema) }
    : at(format, "type") === "json_object"
    ? { json: { ok: true } }
    : { text: greeting }
}

export const replyTo = (request: Request, replies: Replies | undefined): Reply => {
  const given = typeof replies === "function" ? replies(request) : replies
  return typeof given === "string"
    ? { text: given }
    : given ?? (apiOf(request) === "other" ? { json: { ok: true } } : usual(request))
}

const textOf = ({ json, text = "" }: Reply): string => json === undefined ? text : JSON.stringify(json)

export const answer = (request: Request, reply: Reply, stop: Content["stop"] = "stop"): Source => {
  const api = apiOf(request)
  const text = textOf(reply)
  if (api === "other") return source(200, reply.json === undefined ? { "content-type": "text/plain" } : asJson, [text])
  // JSON in the vendor's own shape is the body itself.
  if (reply.json !== undefined && (api === "embeddings" || (api === "gemini" && at(reply.json, "candidates")))) {
    return source(200, asJson, [text])
  }
  if (api === "embeddings") {
    return source(200, asJson, [JSON.stringify(embeddingsFor(request.body, reply.usage?.inputTokens))])
  }
  const model = modelOf(request)
  const turns = list(at(request.body, "messages") ?? at(request.body, "input") ?? at(request.body, "contents")).length
  const thinks = api === "anthropic" && at(request.body, "thinking", "type") === "enabled"
  const cacheWriteTokens = reply.usage?.cacheWriteTokens ?? 0
  const cachedInputTokens = reply.usage?.cachedInputTokens ?? 0
  const content: Content = {
    model,
    vendor: vendorOf(request),
    signature: api === "anthropic" ? claudeSignature(request.body, turns) : encryptedBy(model),
    text,
    reasoning: reply.reasoning ?? (thinks && text + (reply.toolCalls ?? []).join() !== "" ? "Thinking." : ""),
    calls: (reply.toolCalls ?? []).map(({ id, input, name }, index) => ({
      id: id ?? (vendorOf(request) === "mistral"
        ? `${turns}x${index}`.padStart(9, "m")
        : `${api === "anthropic" ? "toolu" : "call"}_${turns}_${index}`),
      name,
      input: typeof input === "string" ? input : JSON.stringify(input)
    })),
    stop,
    inputTokens: reply.usage?.inputTokens ?? 10 + cachedInputTokens + cacheWriteTokens,
    cacheWriteTokens,
    reasoningTokens: reply.usage?.reasoningTokens ?? 0,
    cachedInputTokens,
    outputTokens: reply.usage?.outputTokens
  }
  if (!wantsStream(request)) return source(200, asJson, [JSON.stringify(wholeReply(api, content))])
  const events = streamedReply(api, content, at(request.body, "stream_options", "include_usage") === true)
  return source(200, { ...idHeaders, "content-type": "text/event-stream" }, events.map(toSse))
}

const page = "<!DOCTYPE html><html><head><title>Sign in</title></head><body>Sign in to use this network.</body></html>"

export const badSample = (request: Request, how: Extract<Fault, { _tag: "Sample" }>["how"], good: Reply): Source => {
  const text = textOf(good)
  const broken = good.json === undefined ? "{\"answer\": \"unfinished" : text.slice(0, -1)
  if (how === "html") return source(200, { "content-type": "text/html" }, [page])
  if (apiOf(request) === "other" || apiOf(request) === "embeddings") {
    return source(200, asJson, [how === "empty" ? "" : how === "malformed" || how === "truncated" ? broken : "{}"])
  }
  switch (how) {
    case "empty":
      return answer(request, {})
    case "malformed":
      return answer(request, { text: broken })
    case "truncated":
      return answer(request, { text: text.slice(0, text.length >> 1) }, "length")
    case "refusal":
      return answer(request, {}, "refusal")
    case "badToolCall":
      return answer(request, { toolCalls: [{ name: "no_such_tool", input: {} }] })
  }
}
