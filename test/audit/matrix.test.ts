import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { audit, column, marked } from "./support.js"

const one = async (file, text) => Effect.runPromise(audit({ [file]: text }))

describe("a Python handler", () => {
  const calls = {
    requests: "requests.get(u, timeout=1).raise_for_status()",
    httpx: "httpx.get(u).raise_for_status()",
    urllib: "urllib.request.urlopen(u, timeout=1)",
    openai: "openai.OpenAI().responses.create()",
    boto3: "boto3.client('s3').get_object()"
  }
  it.each([
    ["requests", "requests.RequestException", "handled", "handled"],
    ["requests", "OSError", "handled", "handled"],
    ["requests", "ConnectionError", "crash", "crash"],
    ["requests", "(TimeoutError, requests.HTTPError)", "crash", "handled"],
    ["requests", "requests.ConnectionError", "crash", "crash"],
    ["requests", "(requests.ConnectionError, requests.Timeout)", "handled", "crash"],
    ["requests", "httpx.HTTPError", "crash", "crash"],
    ["requests", "OwnError", "crash", "crash"],
    ["requests", "NETWORK", "handled", "crash"],
    ["httpx", "httpx.HTTPError", "handled", "handled"],
    ["httpx", "httpx.RequestError", "handled", "crash"],
    ["httpx", "(OSError, requests.RequestException)", "crash", "crash"],
    ["urllib", "urllib.error.HTTPError", "crash", "handled"],
    ["openai", "openai.APIError", "handled", "handled"],
    ["openai", "(openai.RateLimitError, httpx.HTTPError)", "crash", "crash"],
    ["boto3", "botocore.exceptions.ClientError", "crash", "handled"]
  ])("around %s, of %s, leaves the network %s and a 500 %s", async (library, types, network, status) => {
    const report = await one(
      "a.py",
      `import boto3, botocore, httpx, openai, requests, urllib
class OwnError(Exception): pass
NETWORK = (requests.ConnectionError, requests.Timeout)
try:
    ${calls[library]}
except ${types} as error:
    log(error)`
    )
    expect([column(report, "network"), column(report, "serverError")]).toEqual([[network], [status]])
  })

  marked(["narrow-handler"])("that misses the connection is a finding, unless another catches it", {
    "a.py": `import httpx, requests
def a():
    try:
        requests.get(u)
    except httpx.TransportError: <- narrow-handler
        log()
def b():
    try:
        requests.get(u)
    except requests.Timeout:
        log()
def c():
    try:
        b()
    except Exception:
        log()`
  })

  it("follows an error that is raised again as another", async () => {
    const program = (outer) => `import requests
class Down(RuntimeError): pass
def get():
    try:
        requests.get(u, timeout=1)
    except requests.RequestException as error:
        raise Down() from error
try:
    get()
except ${outer}:
    log()`
    const results = await Promise.all(
      ["Down", "RuntimeError", "requests.RequestException"].map((outer) => one("a.py", program(outer)))
    )
    expect(results.flatMap((report) => column(report, "network"))).toEqual(["handled", "handled", "crash"])
  })
})

describe("a JavaScript handler", () => {
  it.each([
    ["log(e)", "handled", "handled"],
    ["log(e); throw e", "crash", "crash"],
    ["throw new Error('failed', { cause: e })", "crash", "crash"],
    ["if (e.response?.status === 404) return null; throw e", "crash", "crash"],
    ["if (e.response?.status >= 500) return log(e); throw e", "crash", "handled"],
    ["if (e instanceof SyntaxError) return log(e); throw e", "crash", "crash"],
    ["if (e instanceof axios.AxiosError) return log(e); throw e", "handled", "handled"],
    ["switch (e.response?.status) { case 404: case 410: return null; default: throw e }", "crash", "crash"],
    ["if (e.response?.status === 404) log(e)", "swallowed", "swallowed"],
    ["if (mystery(e)) return log(e); throw e", "unknown", "unknown"]
  ])("`%s` leaves the network %s and a 500 %s", async (body, network, status) => {
    const report = await one(
      "a.js",
      `import axios from 'axios'\nasync function main() { try { await axios.get(u, { timeout: 1 }) } catch (e) { ${body} } }`
    )
    expect([column(report, "network"), column(report, "serverError")]).toEqual([[network], [status]])
  })

  marked(["handler-unguarded", "decode-unguarded"])("that logs and throws again hides no finding", {
    "a.js": `import express from 'express'
      express().get('/a', async (req, res) => { <- handler-unguarded
        try { res.json(await (await fetch(u)).json()) } catch (error) { log(error); throw error } <- decode-unguarded
      })
      express().get('/b', async (req, res) => { <- handler-unguarded
        res.send(await fetch(u).catch((error) => { log(error); return Promise.reject(error) }))
      })
      express().get('/c', async (req, res, next) => { try { res.send(await fetch(u)) } catch (error) { next(error) } })`
  })

  marked(["unhandled-rejection"])("catches no promise that it does not wait for", {
    "a.js": `const signal = AbortSignal.timeout(1)
      const load = async () => { await fetch(u, { signal }) } <- unhandled-rejection
      export function a() { try { load() } catch (error) { log(error) } } <- unhandled-rejection
      export function b() { void load() } <- unhandled-rejection
      export function c() { load().catch(log) }
      export function d() { ids.forEach(async () => { await load() }) } <- unhandled-rejection
      export async function e() { const pending = load(); try { await pending } catch (error) { log(error) } }
      export async function f() { try { await Promise.all([load(), load()]) } catch (error) { log(error) } }
      export async function g() { const all = []; all.push(load()); await Promise.all(all) }
      export async function h() { try { return fetch(u, { signal }) } catch (error) { log(error) } }
      export function i() { h() } <- unhandled-rejection
      setTimeout(load, 1)`,
    "view.jsx": "export const View = () => { useEffect(() => { fetch(u) }) }"
  })
})

describe("a status", () => {
  const statuses = marked(["status-unchecked", "swallowed-error"])

  statuses("is handled only by a test that a 500 fails", {
    "a.js": `const isGone = (status) => [404, 410].includes(status)
      const ensure = (response) => { if (!response.ok) throw new Error('bad'); return response }
      export async function a() { const r = await fetch(u); if (r.status === 404) return null; return r.json() } <- status-unchecked
      export async function b() { const r = await fetch(u); if (isGone(r.status)) return null; return r.json() } <- status-unchecked
      export async function c() { const r = await fetch(u); log(r.status); return r.json() } <- status-unchecked
      export async function d() { const r = await fetch(u); if (!r.ok) log('bad'); return r.json() } <- status-unchecked
      export async function e() { const r = await fetch(u); const { status } = r; if (status >= 400) return; return r.json() }
      export async function f() { const r = await fetch(u); const body = await r.json(); if (!r.ok) throw body; return body }
      export async function g() { const r = await fetch(u); return r.ok ? r.json() : null }
      export async function h() { const r = await fetch(u); return { status: r.status, text: await r.text() } }
      export async function i() { const r = await fetch(u, post); if (r.status !== 201) log('not made') }
      export const j = () => fetch(u).then(ensure).then((r) => r.json())
      export const k = () => fetch(u).then(ensure).then((r) => r.text())
      export async function l() { const [x, y] = await Promise.all([fetch(u),
        fetch(v)]); if (!x.ok || !y.ok) throw 1; return y.json() }
      export async function m() { const r = await fetch(u); if (!r.ok) return []; return r.json() } <- swallowed-error`,
    "b.py": `import requests
from http import HTTPStatus
def a():
    r = requests.get(u) <- status-unchecked
    if r.status_code == HTTPStatus.NOT_FOUND:
        return None
    return r.json()
def b():
    r = requests.get(u)
    if 200 <= r.status_code < 300:
        return r.json()
    log(r)
def c():
    r = requests.get(u)
    if r.status_code not in (200, 204):
        raise Failed()
    return r.json()
def e():
    r = requests.get(u)
    assert r.status_code == 200
    return r.json()
def f():
    r = requests.get(u)
    match r.status_code:
        case 200 | 201:
            return r.json()
        case _:
            raise Failed()
def g():
    r = requests.get(u) <- status-unchecked
    match r.status_code:
        case 404:
            return None
    return r.json()
def d():
    r = requests.get(u)
    if not r:
        return None
    return r.json()`
  })

  statuses("has to be tested when axios is told to accept any", {
    "a.js":
      "import axios from 'axios'\nuse((await axios.get(u, { validateStatus: () => true })).data) <- status-unchecked\nuse((await axios.get(u)).data)"
  })

  statuses("in a stream's parts is lost unless the loop looks for it", {
    "a.js": `import { streamText } from 'ai'
      for await (const part of streamText({}).fullStream) show(part.text) <- swallowed-error
      for await (const text of streamText({}).textStream) show(text) <- swallowed-error
      for await (const part of streamText({}).fullStream) if (part.type === 'error') throw part.error
      for await (const text of streamText({ onError }).textStream) show(text)`
  })

  marked(["call"])(
    "that a framework turns into its own 500 is not handled",
    {
      "a.py":
        "import httpx\n@app.get('/a')\ndef a():\n    httpx.get(u).raise_for_status() <- call\n@shared_task\ndef b():\n    httpx.get(u).raise_for_status() <- call",
      "b.ts": "import axios from 'axios'\nclass C { @Get() async a() { await axios.get(u) } } <- call",
      "c.ts":
        "import { Effect } from 'effect'\nimport { HttpClient } from '@effect/platform'\nexport const a = Effect.gen(function*() { return yield* HttpClient.get(u) }) <- call"
    },
    (report) =>
      expect(column(report, "serverError")).toEqual(["crash (request)", "crash (task)", "crash (request)", "unknown"])
  )
})

marked(["call"])(
  "an error that is turned into a reply on purpose is handled",
  {
    "a.py": `import requests
from fastapi import HTTPException
@app.get("/a")
def a():
    try:
        requests.get(u, timeout=1).raise_for_status() <- call
    except requests.RequestException:
        raise HTTPException(502)
@app.get("/b")
def b():
    if not requests.get(u, timeout=1).ok: <- call
        raise HTTPException(502)`
  },
  (report) =>
    expect([column(report, "serverError"), column(report, "network")]).toEqual([
      ["handled", "handled"],
      ["handled", "crash (request)"]
    ])
)

describe("a retry", () => {
  marked(["retry-unbounded"])("with no end lets no error out", {
    "a.py": "import httpx, tenacity\n@tenacity.retry <- retry-unbounded\ndef main():\n    httpx.get(u)"
  }, (report) => expect(column(report, "network")).toEqual(["retried"]))
  marked(["retry-by-message", "retry-permanent", "duplicate-submit"])(
    "repeats only the errors that its handler lets through",
    {
      "a.py": `import requests, time
def a():
    for n in range(3):
        try:
            return requests.post("https://x.test/orders", timeout=1).raise_for_status()
        except Exception as error:
            text = str(error).lower()
            if "try later" not in text: <- retry-by-message
                raise
            time.sleep(1)
def b():
    for n in range(3):
        try:
            return requests.post("https://x.test/orders", timeout=1).raise_for_status() <- retry-permanent duplicate-submit
        except Exception:
            time.sleep(1)`
    },
    (report) => expect(column(report, "network")).toEqual(["unknown", "retried"])
  )
})
