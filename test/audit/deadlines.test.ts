import { describe, expect } from "@effect/vitest"
import { marked } from "./support.js"

const timeouts = marked(["no-timeout"])

describe("a deadline", () => {
  timeouts("counts only if its signal can fire", {
    "a.ts": `export const a = (request: Request) => fetch(u, { signal: request.signal }) <- no-timeout
      export const b = (request: Request) => fetch(u, { signal: AbortSignal.any([request.signal, AbortSignal.timeout(9)]) })
      export const c = () => { const c = new AbortController(); button.onclick = () => c.abort(); fetch(u, { signal: c.signal }) } <- no-timeout
      export const d = () => { const c = new AbortController(); setTimeout(() => c.abort(), 9); fetch(u, { signal: c.signal }) }
      export const e = (signal) => fetch(u, { signal })
      export const f = () => fetch(u, { timeout: 9 }) <- no-timeout
      export const g = (request) => fetch(u, { signal: request.signal }) <- no-timeout`
  })

  timeouts("is not the signal of an effect that has none", {
    "a.ts": `import { Effect } from "effect"
      export const a = Effect.tryPromise((signal) => fetch(u, { signal })) <- no-timeout
      export const b = Effect.tryPromise({ try: (signal) => fetch(u, { signal }), catch: String }) <- no-timeout
      export const c = Effect.tryPromise((signal) => fetch(u, { signal })).pipe(Effect.timeout(9))
      export const d = Effect.timeout(Effect.tryPromise({ try: (signal) => fetch(u, { signal }), catch: String }), 9)
      const ask = () => Effect.tryPromise((signal) => fetch(u, { signal }))
      export const e = ask().pipe(Effect.timeout(9))
      const held = Effect.tryPromise((signal) => fetch(u, { signal }))
      export const f = Effect.timeout(held, 9)
      export const g = held.pipe(Effect.timeout(9))`
  })

  const timer = "const c = new AbortController(); const t = setTimeout(() => c.abort(), 9); const signal = c.signal"
  timeouts("has to last until the body is read", {
    "a.js":
      `export async function a() { ${timer}; const r = await fetch(u, { signal }); clearTimeout(t); return r.json() } <- no-timeout
      export async function b() { ${timer}; try { return await (await fetch(u, { signal })).json() } finally { clearTimeout(t) } }
      export async function c() { ${timer}; const r = await fetch(u, { signal }); clearTimeout(t); return r.ok }
      async function get() { ${timer}; try { return await fetch(u, { signal }) } finally { clearTimeout(t) } } <- no-timeout
      export const d = async () => (await get()).text()
      export function e() { ${timer}; return fetch(u, { signal }).then((r) => r.json()).finally(() => clearTimeout(t)) }
      export async function f() { ${timer}; const r = await fetch(u, { signal }); if (!r.ok) { clearTimeout(t); return } await r.json(); clearTimeout(t) }
      export async function g() { const r = await Promise.race([fetch(u), sleep(9)]); return r.json() } <- no-timeout
      export async function h() { return Promise.race([fetch(u).then((r) => r.json()), sleep(9)]) }
      export async function i() { const p = fetch(u); return (await Promise.race([p, sleep(9)])).ok }
      export async function j() { return Promise.race([fetch(u), other()]) } <- no-timeout`
  })

  timeouts("of node:http needs a listener that ends the request", {
    "a.js": `import https from 'node:https'
      export const a = () => { https.get(u, { timeout: 9 }, onResponse) } <- no-timeout
      export const b = () => { const r = https.get(u, { timeout: 9 }, onResponse); r.on('timeout', () => log('slow')) } <- no-timeout
      export const c = () => { const r = https.get(u, { timeout: 9 }, onResponse); r.on('timeout', () => r.destroy()) }
      export const d = () => { const r = https.request(options); r.setTimeout(9, () => r.destroy()) }
      export const e = () => { const r = https.get(u, onResponse); r.setTimeout(9) } <- no-timeout
      export const f = () => { https.get(u, { signal: AbortSignal.timeout(9) }, onResponse) }`
  })

  timeouts("has to cover the wait for the reply", {
    "a.py": `import aiohttp, httpx, requests
requests.get(u, timeout=(3, None)) <- no-timeout
requests.get(u, timeout=(None, 3))
httpx.get(u, timeout=httpx.Timeout(5, read=None)) <- no-timeout
httpx.get(u, timeout=httpx.Timeout(None, connect=5)) <- no-timeout
httpx.get(u, timeout=httpx.Timeout(5, connect=None))
aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(connect=5)).get(u) <- no-timeout
aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)).get(u)
async def a():
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=None)) as session:
        await session.get(u) <- no-timeout
def b():
    session = requests.Session()
    session.timeout = 5
    session.get(u) <- no-timeout`,
    "b.js": `import got from 'got'
      import ky from 'ky'
      import axios from 'axios'
      got(u, { timeout: { connect: 9 } }) <- no-timeout
      ky(u, { timeout: false }) <- no-timeout
      axios.get(u, { timeout: 0 }) <- no-timeout`
  })

  marked(["call"])("that is a signal covers the library's retries together", {
    "a.js": `import { generateText } from 'ai'
      import OpenAI from 'openai'
      generateText({ abortSignal: AbortSignal.timeout(4000) }) <- call
      new OpenAI({ timeout: 4000 }).responses.create({}) <- call`
  }, ({ calls }) => expect(calls.map(({ worstCaseSeconds }) => worstCaseSeconds)).toEqual([4, 12]))
})

describe("a blocking call", () => {
  marked(["single-worker-hang", "no-timeout"])(
    "holds the event loop, whatever its library",
    {
      "a.py": `import asyncio, boto3, httpx, openai, requests, smtplib
def lookup():
    return httpx.get(u)
def endless():
    return requests.get(u) <- single-worker-hang no-timeout
async def inner():
    return endless()
async def a():
    openai.OpenAI().responses.create() <- single-worker-hang
    boto3.client("s3").get_object() <- single-worker-hang
    smtplib.SMTP(host) <- single-worker-hang no-timeout
    lookup() <- single-worker-hang
    await asyncio.wait_for(inner(), 5)
async def b():
    await asyncio.to_thread(lookup)
    await openai.AsyncOpenAI().responses.create()
    async with httpx.AsyncClient().stream("GET", u) as response:
        pass`
    },
    ({ findings }) =>
      expect(findings.filter(({ priority }) => priority === "P0").map(({ line }) => line)).toEqual([5, 9, 11])
  )
})

describe("behind a wrapper", () => {
  timeouts("the caller that sets no deadline is named", {
    "http.py": "",
    "net.py":
      "import requests\ndef get(url, timeout=None):\n    return requests.get(url, timeout=timeout)\ndef put(url, **options):\n    return requests.put(url, **options)",
    "a.py":
      "from net import get, put\nget(a, timeout=5)\nget(b) <- no-timeout\nput(a, timeout=5)\nput(b, json=c) <- no-timeout",
    "b.ts": `import axios, { type AxiosRequestConfig } from 'axios'
      const get = (url: string, config?: AxiosRequestConfig) => axios.get(url, config)
      const load = (url: string, { ms }: { ms?: number } = {}) => fetch(url, { signal: ms ? AbortSignal.timeout(ms) : undefined })
      get(a, { timeout: 9 })
      get(b) <- no-timeout
      load(a, { ms: 9 })
      load(b) <- no-timeout`
  })

  timeouts(
    "the plan points at the place that can be changed",
    {
      "a.js": `import axios from 'axios'
      const http = axios.create({ timeout: 9 })
      http.get(a, { timeout: 0 }) <- no-timeout
      const get = (url, init) => fetch(url, init)
      get(a, { signal: AbortSignal.timeout(9) })
      get(b) <- no-timeout`
    },
    ({ plan }) =>
      expect(plan.map(({ rootCause }) => rootCause).filter((cause) => cause.startsWith("no-timeout"))).toEqual([
        "no-timeout at a.js:3",
        "no-timeout at a.js:6"
      ])
  )

  timeouts("the wrapper is named when no caller sets one", {
    "a.js": "const get = (url, init) => fetch(url, init) <- no-timeout\nget(a)\nget(b, { method: 'PUT' })"
  })
})
