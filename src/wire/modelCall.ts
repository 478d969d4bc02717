/** Tells a call to a model from any other request. A path alone is not enough: surveys have `/responses` too. */
import { at, isObject, list } from "../util/read.js"

export interface ModelCall {
  /** The model that the body or the path names. */
  readonly model: string | undefined
  /** Whether the reply is in a dialect that we read, so that a 200 can be told from an answer. */
  readonly hasDialect: boolean
  /** Whether it starts a job that outlives the request, and whose id the caller needs at once. */
  readonly isBackground: boolean
  readonly body: unknown
}

interface Endpoint {
  /** Its first group, if any, is the model. */
  readonly path: RegExp
  /** The body has at least one of these fields. */
  readonly fields: ReadonlyArray<string>
  /** Set where other APIs use the path too. The body must then name a model as well, unless the path does. */
  readonly needsModel?: true
  readonly hasDialect?: true
}

const endpoints: ReadonlyArray<Endpoint> = [
  {
    path: /(?:\/deployments\/([^/]+))?\/chat\/completions$/,
    fields: ["messages", "model", "stream"],
    hasDialect: true
  },
  { path: /(?:\/deployments\/([^/]+))?\/completions$/, fields: ["prompt"], needsModel: true, hasDialect: true },
  { path: /\/messages$/, fields: ["messages", "max_tokens", "stream"], needsModel: true, hasDialect: true },
  {
    path: /\/responses$/,
    fields: ["input", "instructions", "prompt", "previous_response_id", "conversation", "stream", "background"],
    needsModel: true,
    hasDialect: true
  },
  { path: /\/([^/]+):(?:streamG|g)enerateContent$/, fields: ["contents"], hasDialect: true },
  { path: /\/publishers\/anthropic\/models\/([^/]+):(?:streamR|r)awPredict$/, fields: ["messages"], hasDialect: true },
  {
    path: /\/models\/([^/]+):(?:embedContent|batchEmbedContents|countTokens|predict|(?:streamR|r)awPredict)$/,
    fields: ["content", "contents", "requests", "instances", "messages"]
  },
  {
    path: /\/model\/([^/]+)\/(?:converse|converse-stream|invoke|invoke-with-response-stream)$/,
    fields: ["messages", "prompt", "inputText", "texts"]
  },
  {
    path:
      /(?:\/deployments\/([^/]+))?\/(?:embeddings|embed|rerank|moderations|count_tokens|images\/generations|audio\/speech|chat|generate)$/,
    fields: ["input", "messages", "prompt", "texts", "documents"],
    needsModel: true
  }
]

const endpointAt = (pathname: string): Endpoint | undefined => {
  const bare = pathname.endsWith("/") ? pathname.slice(0, -1) : pathname
  return endpoints.find(({ path }) => path.test(bare))
}

/** Whether some model API has this path. Use it only where the rest of the request is not known. */
export const isModelPath = (pathname: string): boolean => endpointAt(pathname) !== undefined

/** `readBody` gives the body's text, and is called only if the method and the path fit. */
export const modelCallOf = (
  method: string,
  pathname: string,
  readBody: () => string | undefined
): ModelCall | undefined => {
  const endpoint = method === "POST" ? endpointAt(pathname) : undefined
  if (endpoint === undefined) return undefined
  let body: unknown
  try {
    body = JSON.parse(readBody() ?? "")
  } catch {
    return undefined
  }
  // A stored prompt of the Responses API brings its own model.
  const model = [endpoint.path.exec(pathname.replace(/\/$/, ""))?.[1], at(body, "model"), at(body, "prompt", "id")]
    .find((name) => typeof name === "string")
  if (endpoint.fields.every((field) => at(body, field) === undefined)) return undefined
  if (endpoint.needsModel && model === undefined) return undefined
  return { model, body, hasDialect: endpoint.hasDialect === true, isBackground: at(body, "background") === true }
}

/** Whether a request's conversation ends with the result of a tool, after which a model may have nothing to add. */
export const followsToolResult = (body: unknown): boolean => {
  const last = list(at(body, "messages") ?? at(body, "input") ?? at(body, "contents")).at(-1)
  return at(last, "role") === "tool" || at(last, "type") === "function_call_output" ||
    list(at(last, "content") ?? at(last, "parts")).some((part) =>
      at(part, "type") === "tool_result" || (at(part, "functionResponse") ?? at(part, "toolResult")) !== undefined
    )
}

/** An image or a file counts as this many characters, whatever the length of its encoding. */
const mediaChars = 4000

/** A data URL, or base64, which has digits and both cases but no spaces. */
const isMedia = (value: string): boolean => {
  const start = value.length > mediaChars ? value.slice(0, 256) : ""
  return start.startsWith("data:") ||
    (/^[\w+/-]+$/.test(start) && [/\d/, /[a-z]/, /[A-Z]/].every((kind) => kind.test(start)))
}

const charsIn = (value: unknown, depth: number): number =>
  typeof value === "string"
    ? isMedia(value) ? mediaChars : value.length
    : isObject(value) && depth < 32
    ? Object.values(value).reduce<number>((sum, inner) => sum + charsIn(inner, depth + 1), 0)
    : 0

/** Four characters to a token, and the output limit, which providers book against a quota too. */
export const estimateTokens = ({ body }: ModelCall): number => {
  const limit = [
    at(body, "max_completion_tokens"),
    at(body, "max_tokens"),
    at(body, "max_output_tokens"),
    at(body, "generationConfig", "maxOutputTokens"),
    at(body, "inferenceConfig", "maxTokens")
  ].find((value): value is number => typeof value === "number" && value > 0)
  return Math.ceil(charsIn(body, 0) / 4) + (limit ?? 0)
}
