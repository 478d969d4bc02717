/** Providers on loopback, in a process of their own. The first part of a path says how one behaves. */
import { fork } from "node:child_process"
import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { fileURLToPath } from "node:url"

export const goodReply = JSON.stringify({
  id: "1",
  object: "chat.completion",
  created: 1,
  model: "m",
  choices: [{ index: 0, message: { role: "assistant", content: "Hello" }, finish_reason: "stop" }],
  usage: { prompt_tokens: 5, completion_tokens: 1, total_tokens: 6 }
})

export interface Providers {
  /** A base URL that no other contender uses. */
  url(behaviour: "down" | "silent" | "healthy" | "instant", owner: string): string
  /** When each request to it arrived, in milliseconds since the epoch. */
  arrivals(url: string): Promise<Array<number>>
  stop(): void
}

export const startProviders = async (): Promise<Providers> => {
  const child = fork(fileURLToPath(import.meta.url), ["serve"])
  const [port] = await once(child, "message")
  return {
    url: (behaviour, owner) => `http://127.0.0.1:${port}/${behaviour}/${owner.replace(/\W/g, "")}`,
    arrivals: async (url) => (await fetch(`${url}/arrivals`)).json(),
    stop: () => child.kill()
  }
}

if (process.argv[2] === "serve") {
  const arrivals = new Map<string, Array<number>>()
  const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
    const [, behaviour, owner, last] = request.url!.split("/")
    const times = arrivals.get(`${behaviour}/${owner}`) ?? []
    const send = (status: number, body: string) =>
      response.writeHead(status, { "content-type": "application/json" }).end(body)
    if (last === "arrivals") return send(200, JSON.stringify(times))
    if (behaviour !== "instant") arrivals.set(`${behaviour}/${owner}`, times.concat(Date.now()))
    return request.resume().on("end", () => {
      if (behaviour === "down") {
        send(503, JSON.stringify({ error: { message: "Service unavailable", type: "server_error" } }))
      }
      if (behaviour === "healthy") setTimeout(send, 50, 200, goodReply)
      if (behaviour === "instant") send(200, goodReply)
    })
  })
  server.listen(
    { host: "127.0.0.1", port: 0, backlog: 4096 },
    () => process.send!((server.address() as AddressInfo).port)
  )
  process.on("disconnect", () => process.exit())
}
