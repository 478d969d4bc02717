import { createServer } from "node:http"
import { buffer } from "node:stream/consumers"
import { onTestFinished } from "vitest"

/** Serves until the test ends. `handle` gets the response and the request as `seen` records it. */
export const serve = async (handle) => {
  const seen = []
  const server = createServer({ keepAliveTimeout: 120_000 }, async (request, response) => {
    const { headers, method, rawHeaders, socket, url } = request
    const body = await buffer(request).catch(() => undefined)
    if (body === undefined) return
    const record = { method, url, headers, rawHeaders, body, socket, index: seen.length, at: performance.now() }
    seen.push(record)
    await handle(response, record)
  })
  await new Promise((resolve) => server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }, resolve))
  onTestFinished(() => void (server.close(), server.closeAllConnections()))
  return { url: `http://127.0.0.1:${server.address().port}`, seen, server }
}

/** Answers the requests with these handlers in turn. The last one repeats. */
export const inTurn = (...handlers) => (response, request) =>
  handlers[Math.min(request.index, handlers.length - 1)](response, request)

export const json = (status, body, headers = {}) => (response) =>
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body))

export const sse = (...events) =>
  events.map((event) =>
    typeof event === "string"
      ? `data: ${event}\n\n`
      : `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`
  ).join("")

export const openStream = (response, type = "text/event-stream") => {
  response.writeHead(200, { "content-type": type }).flushHeaders()
  return response
}

export const chunk = (delta, finish_reason = null) => ({ id: "c", choices: [{ index: 0, delta, finish_reason }] })
export const chatStream = (text) =>
  sse(chunk({ role: "assistant" }), chunk({ content: text }), chunk({}, "stop"), "[DONE]")
export const completion = (content) => ({
  id: "c",
  choices: [{ index: 0, message: { role: "assistant", content }, finish_reason: "stop" }]
})

export const messages = [{ role: "user", content: "Hi" }]
export const quick = { retry: { baseDelay: 1 } }

export const askModel = (fetch, url, { key = "k", signal, ...body } = {}) =>
  fetch(`${url}/v1/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${key}` },
    body: JSON.stringify({ model: "m", messages, ...body }),
    signal
  })

export const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis))
export const until = async (condition) => {
  while (!condition()) await sleep(10)
}

/** A promise that the test settles, so that a server can wait for its client to get somewhere. */
export const gate = () => {
  let open
  return Object.assign(new Promise((resolve) => open = resolve), { open })
}
