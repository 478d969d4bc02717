/** Plays a crowd with a library that is not built on Effect, by putting the platform's own timers on a virtual clock. */
import { createOpenAI } from "@ai-sdk/openai"
import { generateText } from "ai"
import { Effect } from "effect"
import OpenAI from "openai"
import { type Player, prompt, type Script } from "./crowds.js"
import { goodReply } from "./provider.js"

const inVirtualTime = async <A>(run: () => Promise<A>): Promise<A> => {
  const real = { setTimeout, clearTimeout, now: Date.now }
  const timers = new Map<object, { readonly at: number; readonly ring: () => void }>()
  let now = 0
  Date.now = () => now
  Object.assign(globalThis, {
    setTimeout: (ring: () => void, millis: number = 0) => {
      const handle = { unref: () => handle }
      timers.set(handle, { at: now + millis, ring })
      return handle
    },
    clearTimeout: (handle: object) => timers.delete(handle)
  })
  const state = { ended: false }
  const result = run().finally(() => state.ended = true)
  while (!state.ended) {
    await new Promise(setImmediate)
    let next = Infinity
    for (const { at } of timers.values()) next = Math.min(next, at)
    if (next === Infinity) continue
    now = next
    for (const [handle, { at, ring }] of Array.from(timers)) if (at <= now && timers.delete(handle)) ring()
  }
  Object.assign(globalThis, { setTimeout: real.setTimeout, clearTimeout: real.clearTimeout })
  Date.now = real.now
  return result
}

const fetchFrom = (script: Script): typeof fetch => async (url, init) => {
  const fault = script({ method: "POST", url: String(url), host: "p.test", headers: {}, body: {}, at: Date.now() })
  await new Promise((resolve) => setTimeout(resolve, fault.delayMillis ?? 0))
  init?.signal?.throwIfAborted()
  const json = { "content-type": "application/json" }
  if (fault._tag !== "Status") return new Response(goodReply, { headers: json })
  const wait = fault.retryAfterMillis && { "retry-after": String(fault.retryAfterMillis / 1000) }
  return new Response(`{"error":{"message":"No"}}`, { status: fault.status, headers: { ...json, ...wait } })
}

type Client = (send: typeof fetch) => (signal: AbortSignal) => Promise<unknown>

const playerOf = (client: Client): Player => ({ providers }, traffic) => {
  const call = client(fetchFrom(providers.flat()[0]!))
  return inVirtualTime(() => Effect.runPromise(traffic(Effect.isSuccess(Effect.tryPromise(call)))))
}

const openAi = (maxRetries?: number): Client => (send) => {
  const client = new OpenAI({
    baseURL: "http://p.test",
    apiKey: "key",
    fetch: send,
    ...maxRetries === 0 && { maxRetries }
  })
  return (signal) =>
    client.chat.completions.create({ model: "m", messages: [{ role: "user", content: prompt }] }, { signal })
}

export const peers: Readonly<Record<string, Player>> = {
  "OpenAI SDK": playerOf(openAi()),
  "AI SDK": playerOf((send) => {
    const model = createOpenAI({ baseURL: "http://p.test", apiKey: "key", fetch: send }).chat("m")
    return (abortSignal) => generateText({ model, prompt, abortSignal })
  }),
  "No retries": playerOf(openAi(0))
}
