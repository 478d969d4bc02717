/** Seeded requests, and the replies that a healthy server might give them. */
import { Readable } from "node:stream"
import zlib, { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib"
import { chatStream, chunk, completion, messages, sse } from "./support.js"

const chance = (seed) => {
  let state = Math.imul(seed + 1, 0x9e3779b1)
  const below = (
    bound
  ) => (state = Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) + 0x297a2d39 | 0, (state >>> 8) % bound)
  return { below, pick: (...options) => options[below(options.length)] }
}

const bytes = () => Uint8Array.from({ length: 300 }, (_, index) => index)
const form = () => {
  const data = new FormData()
  data.set("name", "é")
  data.set("file", new Blob([bytes()], { type: "a/b" }), "a.bin")
  return data
}

const bodies = {
  none: () => undefined,
  empty: () => "",
  text: () => "héllo",
  json: () => JSON.stringify({ messages: ["hi"], input: "yes" }),
  bytes,
  view: () => new DataView(bytes().buffer, 10, 20),
  buffer: () => bytes().buffer,
  params: () => new URLSearchParams({ a: "é b" }),
  blob: () => new Blob([bytes()], { type: "a/b" }),
  form,
  object: () => ({ toString: () => "stringified" }),
  stream: () => new Blob([bytes(), bytes()]).stream(),
  iterable: () => Readable.from([Buffer.from("a"), Buffer.from("b")])
}

const options = [
  {},
  {},
  {},
  { redirect: "manual" },
  { redirect: "error" },
  { cache: "no-store" },
  { cache: "no-cache" },
  { referrer: "http://127.0.0.1/from", referrerPolicy: "unsafe-url" },
  { mode: "same-origin", credentials: "omit" },
  { keepalive: true },
  { integrity: "sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=" },
  { cache: "nonsense" }
]

const ordinaryReplies = [
  ["application/json", ""],
  ["application/json", "{\"error\":{\"code\":\"insufficient_quota\",\"message\":\"Try again in 9 hours\"}}"],
  ["application/json", "{\"status\":\"failed\",\"choices\":[]}"],
  ["application/json", "not JSON"],
  ["text/html; charset=utf-8", "<html>Overloaded é</html>"],
  ["text/plain", "line\n".repeat(30_000)],
  ["text/event-stream", sse({ status: "failed" }, { error: "no" }, "tick", "[DONE]", "after")],
  ["text/event-stream", ": only a comment\n\n"],
  ["application/x-ndjson", "{\"error\":1}\n{}\n"],
  ["application/vnd.amazon.eventstream", bytes()],
  ["application/zip", Buffer.alloc(1_200_000, 7)],
  [undefined, "no type"]
]

const usage = { id: "c", choices: [], usage: { total_tokens: 3 } }
const candidate = { candidates: [{ content: { parts: [{ text: "Hi" }] }, finishReason: "STOP" }] }
const modelExchanges = [
  ["/v1/chat/completions", { messages }, "application/json", `\n\n${JSON.stringify(completion("Hé"))}`],
  ["/v1/chat/completions", { messages, stream: true }, "text/event-stream", `: wait\n\n${chatStream("Hé")}`],
  ["/v1/chat/completions", { messages, stream: true }, "text/plain", chatStream("Hi")],
  ["/v1/chat/completions", { stream: true }, "text/event-stream", sse(chunk({ content: "Hi" }, "length"), usage)],
  ["/v1/chat/completions", { stream: true }, "text/event-stream", chatStream("Hi") + sse(usage)],
  [
    "/v1/chat/completions",
    { stream: true },
    "text/event-stream",
    sse(chunk({ content: "Hi" }), { error: "no" }, usage)
  ],
  [
    "/v1/responses",
    { input: "Hi", background: true },
    "application/json",
    "{\"object\":\"response\",\"status\":\"queued\"}"
  ],
  ["/v1/chat/completions?", { messages }, "application/json", JSON.stringify(completion("\n"))],
  [
    "/v1/chat/completions",
    { model: "terse", stream: true },
    "text/event-stream",
    sse(chunk({ content: "Hi" }), "[DONE]")
  ],
  ["/v1/embeddings", { input: "Hi" }, "application/json", "{\"data\":[]}"],
  [
    "/v1beta/models/g:streamGenerateContent",
    { contents: [] },
    "text/event-stream",
    sse(candidate, { usageMetadata: {} })
  ],
  ["/v1beta/models/g:streamGenerateContent", { contents: [] }, "application/json", JSON.stringify([candidate])],
  ["/model/m/converse-stream", { messages }, "application/vnd.amazon.eventstream", bytes()]
]

/** Each has the name that it is sent under. The last ones are no codings that `fetch` knows. */
export const encoders = {
  gzip: ["gzip", gzipSync],
  deflate: ["deflate", deflateSync],
  br: ["br", brotliCompressSync],
  "raw deflate": ["deflate", deflateRawSync],
  "gzip with no trailer": ["X-Gzip", (content) => gzipSync(content).subarray(0, -8)],
  twice: ["gzip, br", (content) => brotliCompressSync(gzipSync(content))],
  ...zlib.zstdCompressSync && { zstd: ["zstd", zlib.zstdCompressSync] },
  identity: ["identity", Buffer.from],
  unknown: ["gzip, other", gzipSync]
}

const ordinary = ({ pick }) => {
  const method = pick("GET", "GET", "HEAD", "POST", "POST", "post", "PUT", "PATCH", "DELETE", "OPTIONS", "REPORT")
  const [type, content] = pick(...ordinaryReplies)
  return {
    method,
    path: pick("/", "/a b/é?x=1&key=2#part", "/surveys/1/responses", "/sms/v1/messages", "/tasks/completions"),
    body: /GET|HEAD/.test(method) ? pick(...Array(9).fill("none"), "text") : pick(...Object.keys(bodies)),
    options: pick(...options),
    status: pick(
      200,
      200,
      200,
      200,
      201,
      202,
      204,
      205,
      206,
      300,
      304,
      400,
      401,
      402,
      403,
      404,
      407,
      409,
      410,
      422
    ),
    type,
    content
  }
}

const model = ({ pick }) => {
  const [path, fields, type, content] = pick(...modelExchanges)
  const isRefused = pick(false, false, false, false, true)
  return {
    method: "POST",
    path,
    body: JSON.stringify({ model: "m", ...fields }),
    options: {},
    ...isRefused
      ? { status: pick(400, 401, 404, 407, 501), type: "application/json", content: "{\"error\":{\"message\":\"No\"}}" }
      : { status: 200, type, content }
  }
}

export const caseOf = (seed) => {
  const random = chance(seed)
  const { below, pick } = random
  const exchange = pick(ordinary, ordinary, model)(random)
  return {
    ...exchange,
    input: pick("string", "string", "URL", "Request", "Request and init", "Request as init"),
    headers: pick(
      [],
      [["X-Custom", "a"], ["x-custom", "b"]],
      [["Content-Type", "a/c"], ["Authorization", "Bearer k"]],
      [["x-api-key", "k"]],
      [["Accept-Encoding", "zstd"]]
    ),
    redirects: Array.from(
      { length: pick(0, 0, 0, 1, 1, 2) },
      () => ({ status: pick(301, 302, 303, 307, 308), isForeign: pick(false, true) })
    ),
    statusText: pick(undefined, "Fine, thanks"),
    encoding: exchange.content.length > 200_000
      ? undefined
      : pick(...Array(6).fill(undefined), ...Object.keys(encoders)),
    framing: pick("length", "chunked", "pieces"),
    splitAt: below(exchange.content.length + 1),
    reading: pick("arrayBuffer", "text", "json", "blob", "reader", "own buffer", "clone", "cancel", "twice"),
    abort: pick(...Array(9).fill(undefined), "never", "before", "waiting", "answered")
  }
}

/** The arguments for `fetch`, made afresh since a body can be used once. */
export const argumentsOf = (example, url, signal) => {
  const { body, headers, input, method } = example
  const init = {
    method,
    headers,
    body: body in bodies ? bodies[body]() : body,
    ...body in bodies && { duplex: "half" },
    signal,
    ...example.options
  }
  if (input === "Request") return [new Request(url, init)]
  if (input === "Request and init") return [new Request(url, { headers: { "x-lost": "1" } }), init]
  if (input === "Request as init") return [url, new Request(url, init)]
  return [input === "URL" ? new URL(url) : url, init]
}
