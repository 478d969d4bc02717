import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Audit } from "effect-resilience/audit"
import { rules } from "../../src/audit/rules/index.js"
import { audit, cli, places, project } from "./support.js"

const check = (title, files, verify) => it.effect(title, () => Effect.map(audit(files), verify))

describe("each rule", () => {
  for (const { example: { bad, good, language }, id } of rules) {
    check(
      `${id} flags its bad example`,
      { [`a.${language}`]: bad },
      (report) => expect(places(report, id)).toHaveLength(1)
    )
    check(
      `${id} passes its good one`,
      { [`a.${language}`]: good },
      (report) => expect([report.skipped, places(report, id)]).toEqual([[], []])
    )
  }
})

describe("discovery", () => {
  it.each([
    [
      "a.ts",
      "import http from 'axios'\nconst api = http.create({ baseURL: 'https://x.test', timeout: 2000 })\napi.post('/a', { timeout: 9 })",
      "axios",
      "POST https://x.test/a",
      2
    ],
    [
      "a.cjs",
      "const { request: send } = require('undici')\nsend(`https://x.test/${id}`, { method: 'put' })",
      "undici",
      "PUT https://x.test/{id}",
      null
    ],
    ["a.js", "import ky from 'ky'\nky.get('https://x.test')", "ky", "GET https://x.test", 10],
    [
      "a.js",
      "import got from 'got'\ngot('https://x.test', { timeout: { request: 500 } })",
      "got",
      "GET https://x.test",
      0.5
    ],
    [
      "a.js",
      "import * as https from 'node:https'\nhttps.get('https://x.test', onResponse)",
      "node:http",
      "GET https://x.test",
      null
    ],
    [
      "a.ts",
      "import { Octokit } from '@octokit/rest'\nclass A { constructor(private gh: Octokit) {}\n go() { this.gh.rest.issues.create({}) } }",
      "sdk:octokit",
      "POST null",
      null
    ],
    [
      "a.tsx",
      "import Anthropic from '@anthropic-ai/sdk'\nconst App = () => <a onClick={() => new Anthropic().messages.create(body)} />",
      "sdk:anthropic",
      "POST null",
      600
    ],
    [
      "a.ts",
      "import { HttpClient } from '@effect/platform'\nimport { Effect } from 'effect'\nEffect.gen(function*() { const client = yield* HttpClient.HttpClient\n yield* client.get('https://x.test').pipe(Effect.timeout(3000)) })",
      "effect-http",
      "GET https://x.test",
      3
    ],
    [
      "a.py",
      "from requests import Session as S\nT = 2 * 3\nwith S() as s:\n    s.request('DELETE', 'https://x.test', timeout=(1, T))",
      "requests",
      "DELETE https://x.test",
      6
    ],
    [
      "a.py",
      "import aiohttp\nasync def f(s: aiohttp.ClientSession):\n    async with s.get('https://x.test') as r: pass",
      "aiohttp",
      "GET https://x.test",
      300
    ],
    ["a.py", "import httpx\nhttpx.Client(timeout=None).get('https://x.test')", "httpx", "GET https://x.test", null],
    [
      "a.py",
      "import urllib.request\nurllib.request.urlopen('https://x.test', timeout=4)",
      "urllib",
      "null https://x.test",
      4
    ],
    [
      "a.py",
      "from web3 import Web3\nw3 = Web3(provider)\nw3.to_hex(1)\nw3.eth.get_balance(a)",
      "web3",
      "null null",
      30
    ],
    [
      "a.py",
      "from openai import AsyncOpenAI\nAsyncOpenAI(timeout=20).chat.completions.create()",
      "sdk:openai",
      "POST null",
      20
    ]
  ])("reads %s: %j", async (file, text, stack, request, seconds) => {
    const { calls } = await Effect.runPromise(audit({ [file]: text }))
    expect(calls.map((call) => [call.stack, `${call.method} ${call.url}`, call.timeout.seconds])).toEqual([[
      stack,
      request,
      seconds
    ]])
  })

  check("follows inheritance across files, and is not fooled by a namesake", {
    "pkg/__init__.py": "",
    "pkg/requests.py": "import requests\nclass Base:\n    def __init__(self):\n        self.http = requests.Session()",
    "pkg/child.py":
      "from .requests import Base\nclass Child(Base):\n    def go(self, cache):\n        cache.get('k')\n        self.http.get(URL)",
    "own.js": "const fetch = (key) => key\nfetch('k')"
  }, ({ calls }) => expect(calls.map(({ file, line }) => `${file}:${line}`)).toEqual(["pkg/child.py:5"]))

  check("judges a wrapper by each of its callers", {
    "lib/retry.js":
      "export async function retry(run) {\n for (let n = 0; n < 3; n++) {\n try { return await run() } catch (error) { log(error); await sleep(1000 * 2 ** n) } } }",
    "lib/index.js":
      "import { retry } from './retry.js'\nexport const api = (path, init) => retry(() => fetch(`https://x.test${path}`, { signal: AbortSignal.timeout(5000), ...init }))",
    "main.js":
      "import { api } from './lib'\nif (!(await api('/a')).ok) stop()\nawait api('/comments', { method: 'POST' })"
  }, (report) => {
    expect(report.calls).toMatchObject([{
      callers: ["main.js:2", "main.js:3"],
      retries: [{ shape: "loop", attempts: 3 }],
      worstCaseSeconds: 18,
      matrix: { network: { result: "retried" } }
    }])
    expect(report.findings.map(({ line, rule }) => `${rule} ${line}`).toSorted()).toEqual([
      "duplicate-submit 3",
      "status-unchecked 3"
    ])
  })

  check("counts the toolkit's guards", {
    "a.ts":
      "import { Llm, Policy } from 'effect-resilience'\nimport { createFetch } from 'effect-resilience/fetch'\nimport OpenAI from 'openai'\nLlm.generateText({})\nnew OpenAI({ fetch: createFetch() }).responses.create({})\nEffect.tryPromise(() => fetch(url)).pipe(Policy.protect(policy))"
  }, ({ calls, findings }) => expect([calls.map(({ guarded }) => guarded), findings]).toEqual([[true, true, true], []]))

  check("takes no paging, polling, list of hosts or second try with other arguments for a retry", {
    "a.js":
      `async function pages() { for (let page = 1; ; page++) { const r = await fetch(url + page); if (!r.ok) return } }
      async function poll() { while (true) { try { await fetch(url) } catch (error) { log(error) } } }
      async function hosts() { for (let i = 0; i < all.length; i++) { const host = all[i]; try { return await fetch(host) } catch (error) { log(error) } } }
      async function again(last) { try { await fetch(url) } catch (error) { if (!last) return again(true) } }`
  }, ({ calls }) => expect(calls.map(({ retries }) => retries)).toEqual([[], [], [], []]))

  check("ends on code that refers to itself", {
    "a.js": "let o = { ...o }, l = [...l]\nconst f = (x) => f(f(x))\nfetch(f(l[0]), o)\nclass A extends A {}"
  }, ({ calls }) => expect(calls).toHaveLength(1))
})

describe("tracing", () => {
  check("gives each failure mode its own end, and says unknown where it cannot tell", {
    "a.py":
      "import requests\ndef main():\n    try:\n        r = requests.get(U, timeout=1)\n        body = r.json()\n    except requests.RequestException as e:\n        return log(e)\n    return body['data']['id']\ndef exported():\n    requests.get(U, timeout=1).raise_for_status()"
  }, ({ calls }) => {
    expect(Object.values(calls[0].matrix).map(({ result }) => result)).toEqual([
      "wrong data",
      "wrong data",
      "handled",
      "handled",
      "crash",
      "crash",
      "crash"
    ])
    expect(calls[1].matrix.serverError.result).toBe("unknown")
  })

  const service = {
    "rounds.py":
      "class Fetch:\n    none_event = Event.ERROR\nclass App:\n    transition_function = {Fetch: {Event.ERROR: Failed, Event.ROUND_TIMEOUT: Stuck}}\nclass Reset:\n    transition_function = {ResetRound: {Event.DONE: Fetch}}\nmapping = {Failed: ResetRound}\nWhole = chain((App, Reset), mapping)",
    "behaviours.py":
      "import json\nfrom rounds import Fetch\nclass Base:\n    def load(self):\n        r = yield from self.get_http_response(method='GET', url=U)\n        return json.loads(r.body) if r.status_code == 200 else None\nclass Fetching(Base):\n    matching_round = Fetch\n    def async_act(self):\n        data = yield from self.load()\n        send(FetchPayload(data))"
  }
  const journeys = ({ calls }) => calls[0].journeys.map(({ ending, event, next }) => [event, next, ending])

  check("goes on through a composed state machine", service, (report) => {
    expect(journeys(report)).toEqual([
      ["ERROR", "ResetRound", "reset cycle"],
      ["ROUND_TIMEOUT", "Stuck", "dead end"],
      [null, null, "crash loop"]
    ])
    expect(Audit.render(report, "html")).toMatch(/<svg[^]*ResetRound/)
  })

  check("prefers the specification and the agent's settings", {
    ...service,
    "fsm_specification.yaml": "transition_func:\n  (Fetch, ERROR): Fetch\n",
    "aea-config.yaml": "skill_exception_policy: just_log\n---\nother: 1"
  }, (report) => expect(journeys(report)).toEqual([["ERROR", "Fetch", "repeats the round"], [null, null, "unknown"]]))
})

describe("files", () => {
  const call = "fetch(url)\n"

  check("are skipped or named, and the audit goes on", {
    ".gitignore": "\uFEFFout/\r\n*.gen.js\r\n",
    "sub/.gitignore": "!keep.gen.js",
    "sub/keep.gen.js": call,
    ...Object.fromEntries(
      ["out/a.js", "b.gen.js", "node_modules/c.js", "vendor/d.js", "tests/e.js", "f.test.ts", "g.min.js"].map((
        file
      ) => [file, call])
    ),
    "huge.js": call.repeat(100_000),
    "packed.js": "fetch(url);".repeat(500),
    "broken.ts": "\nconst = = 1",
    "broken.py": "\n\ndef f(:\n  x = )",
    "deep.js": `${"[\n".repeat(3000)}${"]".repeat(3000)}`,
    "windows.py": "\uFEFFimport requests\r\n\r\nrequests.get(U)\r\n",
    "wide.js": Buffer.from(`\uFEFF${call}`, "utf16le")
  }, ({ calls, skipped }) => {
    expect(calls.map(({ file, line }) => `${file}:${line}`)).toEqual(["sub/keep.gen.js:1", "wide.js:1", "windows.py:3"])
    expect(Object.fromEntries(skipped.map(({ file, reason }) => [file, reason]))).toEqual({
      "huge.js": "it is larger than 1 MiB",
      "packed.js": "it is minified",
      "broken.ts": "it does not parse at line 2",
      "broken.py": expect.stringContaining("does not parse"),
      "deep.js": "it is nested more than 500 deep"
    })
  })

  check("stay text in every format, with their secrets masked", {
    "<b>[x](y).js":
      "fetch('https://x.test/<script>\u001b[2J|?token=canary12345', { headers: { password: 'canarypass', a: 'sk-canary0123456789abcdefgh' } })"
  }, (report) => {
    for (const format of ["terminal", "markdown", "json", "sarif", "html"]) {
      expect(Audit.render(report, format), format).not.toMatch(/canary|[^\P{Cc}\n]/u)
    }
    expect(Audit.render(report, "html")).not.toMatch(/<script|<b>\[/)
    expect(Audit.render(report, "markdown")).not.toMatch(/[^\\]<script|\[x\]\(/)
    expect(
      JSON.parse(Audit.render(report, "sarif")).runs[0].results[0].locations[0].physicalLocation.artifactLocation.uri
    ).toBe("%3Cb%3E%5Bx%5D(y).js")
  })
})

describe("as a gate", () => {
  check("it obeys comments, and groups its plan by root cause", {
    "a.py":
      "import requests\ns = requests.Session()\ns.get(A)\ns.get(B)\n# resilience-ignore: no-timeout, because it is local\ns.get(C)\ns.get(D)  # resilience-ignore"
  }, (report) => {
    expect([places(report, "no-timeout"), places(report, "status-unchecked").length, report.suppressed.inline]).toEqual(
      [["a.py:3", "a.py:4"], 3, 3]
    )
    expect(report.plan[0]).toMatchObject({ rootCause: "no-timeout at a.py:2", places: ["a.py:3", "a.py:4"] })
  })

  it.scopedLive("it fails on a priority, and a baseline holds when code moves", () =>
    Effect.gen(function*() {
      const [before, after] = [
        yield* project({ "a.js": "fetch(a)" }),
        yield* project({ "a.js": "\n\nfetch(a)\nfetch(b).then((r) => r.ok)" })
      ]
      const baseline = `${before}/baseline.json`
      expect([
        (yield* Effect.promise(() => cli(["audit", ".", "--fail-on", "P1"], { cwd: before }))).status,
        (yield* Effect.promise(() => cli(["audit", "--write-baseline", baseline], { cwd: before }))).status
      ]).toEqual([0, 0])
      const { status, stdout } = yield* Effect.promise(() =>
        cli(["audit", ".", "--format", "json", "--fail-on", "P2", "--baseline", baseline], {
          cwd: after
        })
      )
      expect([status, JSON.parse(stdout).findings]).toMatchObject([1, [{
        file: "a.js",
        line: 4,
        rule: "no-timeout",
        impact: "stuck",
        priority: "P2"
      }]])
      expect(yield* Effect.promise(() => cli(["audit", "nowhere"], { cwd: after }))).toMatchObject({
        status: 2,
        stderr: "There is no file or folder nowhere.\n"
      })
    }))

  it("a baseline in format 1 still covers its findings", async () => {
    const cwd = "test/audit/fixtures/baseline-1"
    const { findings, suppressed } = JSON.parse(
      (await cli(["audit", "--format", "json", "--baseline", "baseline.json"], { cwd })).stdout
    )
    expect([findings, suppressed.baseline]).toEqual([[], 8])
  })
})
