import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Audit } from "effect-resilience/audit"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { inspect } from "../../src/audit/gate/inspect.js"
import { builtIn } from "../../src/audit/libraries/Catalog.js"
import { rules } from "../../src/audit/rules/index.js"
import { audit, cli, column, marked, places, project } from "./support.js"

const check = (title, files, verify) => it.effect(title, () => Effect.map(audit(files), verify))
const summary = (report) => Audit.render(report, "terminal").split("\n").at(-1)
const call = "fetch(url).then((r) => r.ok)\n"

describe("the order", () => {
  check("puts a route before a worker, and a script last whatever its priority", {
    "a_tool.py": "import requests\ndef main():\n    requests.get(u).ok\nif __name__ == '__main__':\n    main()",
    "b_lib.py":
      "import requests\ndef unused():\n    return requests.get(u).ok\ndef used():\n    return requests.get(u).ok",
    "c_jobs.py": "import requests\n@celery.task\ndef sync():\n    return requests.get(u).ok",
    "d_web.py": "from b_lib import used\n@app.route('/a')\ndef a():\n    return used()",
    "scripts/seed.js":
      "export async function seed() { while (true) { try { return await fetch(u, { signal }) } catch { await sleep(9) } } }"
  }, ({ findings, plan }) => {
    const order = findings.filter(({ rule }) => /no-timeout|unbounded/.test(rule))
    expect(order.map(({ entry, file, priority, reach }) => [file, priority, reach, entry])).toEqual([
      ["b_lib.py", "P2", "route", "d_web.py:3"],
      ["c_jobs.py", "P2", "worker", "c_jobs.py:3"],
      ["b_lib.py", "P2", "unknown", null],
      ["scripts/seed.js", "P0", "script", null],
      ["a_tool.py", "P2", "script", null]
    ])
    expect(plan[0].rootCause).toBe("no-timeout at b_lib.py:5")
  })
})

describe("what is not read", () => {
  check("is counted by reason, and code that the service imports or serves is read wherever it is", {
    "src/main.ts": "import './vendor/used.js'",
    "src/vendor/used.js": call,
    "src/vendor/unused.js": call,
    "src/build/run.ts": call,
    "build/src/run.js": call,
    "src/app/api/test/route.ts": call,
    "src/a.test.ts": call,
    "tests/b.py": "",
    "node_modules/c/d.js": call,
    "cmd/main.go": "package main",
    "broken.ts": "const = = 1"
  }, (report) => {
    expect(report.calls.map(({ file }) => file)).toEqual([
      "src/app/api/test/route.ts",
      "src/build/run.ts",
      "src/vendor/used.js"
    ])
    expect(summary(report)).toContain(
      "Not read: 1 file (it does not parse), 1 generated file, 1 Go file, 1 dependency folder, 2 test files, 1 vendored file."
    )
    for (const format of ["terminal", "markdown", "json", "sarif", "html"]) {
      expect(Audit.render(report, format)).toContain("cmd/main.go")
    }
  })

  const gate = (files, args) =>
    Effect.flatMap(project(files), (cwd) => Effect.promise(() => cli(["audit", ...args], { cwd })))

  it.scopedLive("fails a gate that asks for every file", () =>
    Effect.map(
      gate({ "a.js": call, "b.js": "const = = 1" }, ["--fail-on-skipped"]),
      ({ status }) => expect(status).toBe(1)
    ))

  it.scopedLive("fails a gate if it is everything", () =>
    Effect.map(
      gate({ "main.go": "package main", "resilience-audit.json": `{ "failOn": "P0" }` }, []),
      (result) => expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining("No code was read") })
    ))

  it.effect.each([
    [{}, true],
    [{ "__init__.py": "", "main.go": "package main" }, true],
    [{ "eslint.config.js": "export default []", "a.ts": "const = = 1" }, true],
    [{ "types.ts": "export type Id = string", "types.test.ts": call }, false],
    [{ "a.py": "print(1)", "run.sh": "" }, false]
  ])("leaves nothing to check in %j: %s", ([files, isEmpty]) =>
    project(files).pipe(
      Effect.flatMap((cwd) => inspect(["."], { cwd, fingerprints: [] })),
      Effect.map((inspection) => expect(inspection.isEmpty).toBe(isEmpty)),
      Effect.scoped
    ))

  it.scopedLive("does not replace a baseline if it is everything", () =>
    Effect.gen(function*() {
      const cwd = yield* project({ "b.json": "kept" })
      const { status } = yield* Effect.promise(() => cli(["audit", "--write-baseline", "b.json"], { cwd }))
      expect([status, readFileSync(join(cwd, "b.json"), "utf8")]).toEqual([2, "kept"])
    }))

  it.effect("is not blamed for a mistyped flag", () =>
    Effect.map(
      Effect.flip(Audit.run(["--failon", "P2"])),
      ({ message }) => expect(message).toBe("There is no flag, file or folder --failon.")
    ))
})

describe("the settings", () => {
  const files = {
    "resilience-audit.json":
      `\uFEFF{\r\n // Comments are allowed.\r\n "exclude": ["legacy/", "*.gen.js"], "include": ["vendor/ours", ".ci/jobs"],
      "rules": { "no-timeout": "P1", "status-unchecked": "off" }, "overrides": [{ "files": ["./src/tools/**"], "rules": { "no-timeout": "P4" } }], }`,
    ...Object.fromEntries(
      [
        "legacy/a.js",
        "src/b.gen.js",
        "src/c.js",
        "src/tools/d.js",
        "vendor/ours/e.js",
        "vendor/theirs/f.js",
        ".ci/jobs/g.js"
      ].map((file) => [file, "fetch(url)"])
    )
  }

  check("exclude, include, switch off and rank", files, (report) => {
    expect(report.findings.map(({ file, priority }) => `${priority} ${file}`)).toEqual([
      "P1 .ci/jobs/g.js",
      "P1 src/c.js",
      "P1 vendor/ours/e.js",
      "P4 src/tools/d.js"
    ])
    expect(summary(report)).toMatch(/4 by the settings.*1 excluded file, 1 excluded folder/)
  })

  it.scoped("hold from a folder below them", () =>
    Effect.gen(function*() {
      const { findings } = yield* Audit.run(["."], { cwd: join(yield* project(files), "src") })
      expect(findings.map(({ file, priority }) => `${priority} ${file}`)).toEqual(["P1 c.js", "P4 tools/d.js"])
    }))

  check("include only what they name of a folder that is left out", {
    "resilience-audit.json": `{ "include": [".ops/jobs", "out/**/*.mjs"] }`,
    ".gitignore": "out/",
    ...Object.fromEntries(
      [".ops/jobs/a.js", ".ops/other/b.js", ".ops/c.js", "out/x/y/d.mjs", "out/x/e.js"].map((file) => [file, call])
    )
  }, (report) => {
    expect(report.calls.map(({ file }) => file)).toEqual([".ops/jobs/a.js", "out/x/y/d.mjs"])
    expect(summary(report)).toContain("Not read: 1 hidden file, 1 hidden folder, 1 git-ignored file.")
  })

  check("take a schema, and paths as Windows writes them", {
    "resilience-audit.json": JSON.stringify({
      $schema: "x",
      exclude: ["py\\a.py", ".\\old\\", "gen\\*.js", "\\[id\\].js"]
    }),
    ...Object.fromEntries(["py/a.py", "old/b.js", "gen/c.js", "[id].js", "i.js"].map((file) => [file, "fetch(url)"]))
  }, ({ files, unmatched }) => expect([files, unmatched]).toEqual([1, []]))

  it.scoped("name each pattern that matches nothing, when all that they cover is audited", () =>
    Effect.gen(function*() {
      const cwd = yield* project({
        "resilience-audit.json": JSON.stringify({
          exclude: ["old/", "lagacy/", "!old/b.js"],
          include: ["vendor/ours"],
          overrides: [{ files: ["src/", "scr/"], rules: {} }],
          clients: [{ name: "ledger", calls: ["ledger.Ledger.**", "ledger.post"] }]
        }),
        "old/a.js": "",
        "src/a.js": "import { Ledger, post } from 'ledger'\nnew Ledger().entries.add(1)\npost(1)"
      })
      const report = yield* Audit.run(["."], { cwd })
      expect(report.unmatched).toEqual([
        { key: "exclude", pattern: "lagacy/" },
        { key: "include", pattern: "vendor/ours" },
        { key: "overrides", pattern: "scr/" },
        { key: "clients", pattern: "ledger.Ledger.**" }
      ])
      expect(summary(report)).toContain("Matched nothing: 4 patterns of the settings.")
      for (const format of ["terminal", "markdown", "sarif", "html"]) {
        expect(Audit.render(report, format)).toContain("lagacy/")
      }
      expect((yield* Audit.run(["src"], { cwd })).unmatched).toEqual([])
    }))

  it.each([
    [`{ "rules": { "no-timout": "off" } }`, /rules\.no-timout is not known \(expected: no-timeout,/],
    [`{ "rules": { "no-timeout": "P9" } }`, /rules\.no-timeout must be one of off, P0/],
    [`{ "excludes": [] }`, /excludes is not known/],
    [`{ "exclude": "dist" }`, /exclude must be a list\.$/],
    [`{ "exclude": [""] }`, /exclude\.0 must be a text that is not empty\.$/],
    [`{ "rules": [] }`, /rules must be an object\.$/],
    [`{ "overrides": [3] }`, /overrides\.0 must be an object\.$/],
    [`{ "failOnSkipped": "yes" }`, /failOnSkipped must be true or false\.$/],
    [
      `{ "clients": [{ "name": "a", "calls": ["a"], "retries": 0.5 }] }`,
      /retries must be a whole number, 0 or more\.$/
    ],
    [`{ "clients": [{ "name": "a", "calls": ["a"], "timeoutSeconds": "1" }] }`, /must be a number above 0\.$/],
    [`[]`, /the file must be an object\.$/],
    [`{ "clients": [{ "name": "a" }] }`, /clients\.0\.calls is missing/],
    [`{ "format": 2 }`, /needs a later/],
    [`{\n "exclude": [`, /not JSON at line 2/]
  ])("refuse %s", async (text, message) => {
    expect((await Effect.runPromise(Effect.flip(audit({ "resilience-audit.json": text })))).message).toMatch(message)
  })
})

describe("a comment", () => {
  const ignore = `resilience-${"ignore"}`
  marked(["no-timeout", "invalid-suppression"])("that mistypes a rule is reported, and hides nothing", {
    "a.js": `fetch(u) // ${ignore}: no-timout <- no-timeout invalid-suppression
      fetch(u) // ${ignore}: no_timeout <- no-timeout invalid-suppression
      fetch(u) // ${ignore}: NoTimeout <- no-timeout invalid-suppression
      fetch(u) // ${ignore}: timeout <- no-timeout invalid-suppression
      fetch(u) // ${ignore}: no timeout <- no-timeout invalid-suppression
      fetch(u) /* ${ignore}[no-timeout, status-uncheked] */ <- invalid-suppression
      fetch(u) // ${ignore}: status-unchecked <- no-timeout
      fetch(u) // ${ignore}: no-timeout -- it is long-lived
      fetch(u) // ${ignore} because it is local
      fetch("https://x.test/#${ignore}") <- no-timeout
      // ${ignore}: no-timeout
      await globalThis
        .fetch(u)`
  })

  marked(["no-timeout", "invalid-suppression"])(
    "that only mentions the marker hides nothing",
    {
      "a.js": `// TODO: do not add ${ignore} here <- invalid-suppression
      fetch(u) <- no-timeout
      fetch(u) // never write // ${ignore} here <- no-timeout invalid-suppression
      fetch(u) // never write "${ignore}" here <- no-timeout
      fetch(u) // see https://x.test/#${ignore} <- no-timeout
      fetch(u) /** ${ignore} */
      fetch(u) /* the sidecar */ // ${ignore}
      fetch(u) // eslint-disable-line no-void // ${ignore}
      export {}`,
      "b.py": `import requests
# we removed the ${ignore}: no-timeout that was here <- invalid-suppression
requests.get(u) <- no-timeout
requests.get(u)  # noqa: S113  # ${ignore}: no-timeout
requests.get(u)  # type: ignore[misc] # ${ignore}`
    },
    ({ findings }) =>
      expect(findings.filter(({ rule }) => rule === "invalid-suppression").map(({ reach }) => reach)).toEqual(
        ["unknown", "unknown", "unknown"]
      )
  )

  marked(["no-timeout"])("counts on any line of a call, but for those of other code", {
    "a.js": `await fetch(
        u
      ) // ${ignore}: no-timeout
      await fetch(
        u, // ${ignore}: no-timeout
        { headers: sign() }
      )
      await fetch(u)
        .then((r) => r.text()) // ${ignore}: no-timeout
      await fetch( <- no-timeout
        (await fetch(u)).url // ${ignore}: no-timeout
      )
      await fetch(u).then(() => { <- no-timeout
        try { save() } catch {} // ${ignore}
      })`,
    "b.py": `import requests\nrequests.get(\n    u,\n)  # ${ignore}: no-timeout\nrequests.get(u) <- no-timeout`
  })
})

describe("a baseline", () => {
  const baselineOf = (root, cwd = root, paths = ["."]) =>
    Effect.map(
      inspect(paths, { cwd, settingsFile: undefined, baselineFile: undefined, fingerprints: [] }),
      ({ baselineFor }) => baselineFor(join(root, "baseline.json"))
    )

  /** Audits `after` against the baseline of `before`. */
  const compare = (before, after, folder = ".", paths = ["."]) =>
    Effect.gen(function*() {
      const root = yield* project({ ...after, "baseline.json": yield* baselineOf(yield* project(before)) })
      const report = yield* Audit.run(paths, { cwd: join(root, folder), baselineFile: join(root, "baseline.json") })
      return {
        fresh: report.findings.map(({ file, line, rule }) => `${file}:${line} ${rule}`),
        fixed: report.fixed,
        report
      }
    }).pipe(Effect.scoped, Effect.runPromise)

  const rate = (name = "rate", url = "url") =>
    `export function ${name}(${url}) { return fetch(${url} + '/rate', { method: 'GET' }).then((r) => r.ok) }\n`
  const other = "export const stock = () => fetch('/stock').then((r) => r.ok)\n"
  const before = { "src/a.js": rate(), "lib/b.js": other }

  it.each([
    ["a reformat", {
      "src/a.js":
        "export function rate(url) {\n  return fetch(\n    `${url}/rate`,\n    { method: \"GET\" },\n  )\n    .then(r => r.ok);\n}",
      "lib/b.js": other
    }],
    ["a renamed function", { "src/a.js": rate("price"), "lib/b.js": other }],
    ["a renamed variable", { "src/a.js": rate("rate", "base"), "lib/b.js": other }],
    ["a renamed file", { "src/deep/z.js": rate(), "lib/b.js": other }],
    ["a renamed file and function", { "src/z.js": rate("price"), "lib/b.js": other }],
    ["a renamed file, function and variable", { "src/z.js": rate("price", "base"), "lib/b.js": other }],
    ["a function that moves to another file", { "src/a.js": "", "lib/b.js": other + rate() }]
  ])(
    "holds through %s",
    async (_, after) => expect(await compare(before, after)).toMatchObject({ fresh: [], fixed: [] })
  )

  it("holds from any working folder, and takes nothing outside the audit for fixed", async () => {
    expect(await compare(before, before, "src")).toMatchObject({ fresh: [], fixed: [] })
    expect(await compare(before, before, "lib", ["../src"])).toMatchObject({ fresh: [], fixed: [] })
  })

  it.scoped("is the same from any working folder", () =>
    Effect.gen(function*() {
      const root = yield* project(before)
      expect(yield* baselineOf(root, join(root, "src"), [".."])).toBe(yield* baselineOf(root))
    }))

  it("admits no copy of a finding, and says what has been fixed", async () => {
    const { fixed, fresh, report } = await compare(before, {
      "src/a.js": rate(),
      "src/copy.js": rate(),
      "lib/b.js": ""
    })
    expect([fresh, fixed]).toEqual([
      ["src/copy.js:1 no-timeout"],
      [{ file: "lib/b.js", rule: "no-timeout", scope: "stock" }]
    ])
    expect(summary(report)).toContain("Fixed since the baseline: 1.")
  })

  const wrapper = "const get = (url, init) => fetch(url, init).then((r) => r.ok)\n"
  const careful = "get('/c', { signal: AbortSignal.timeout(9) })\n"

  it("admits no new caller of a wrapper", async () => {
    expect((await compare({ "a.js": `${wrapper}get('/a')` }, { "a.js": `${wrapper}get('/b')\nget('/a')` })).fresh)
      .toEqual(["a.js:2 no-timeout"])
    expect(
      (await compare(
        { "a.js": `${wrapper}${careful}get('/a')` },
        { "a.js": `${wrapper}${careful}get('/b')\nget('/a')` }
      )).fresh
    ).toEqual(["a.js:3 no-timeout"])
  })

  it("holds the old callers of a wrapper when a careful one joins them, or leaves", async () => {
    const [without, withCareful] = [{ "a.js": `${wrapper}get('/a')` }, { "a.js": `${wrapper}${careful}get('/a')` }]
    expect(await compare(without, withCareful)).toMatchObject({ fresh: [], fixed: [] })
    expect(await compare(withCareful, without)).toMatchObject({ fresh: [], fixed: [] })
  })

  it.scoped("of release 0.1 holds from another working folder, and for the callers of a wrapper", () =>
    Effect.gen(function*() {
      const folder = "test/audit/fixtures/baseline-1"
      expect(yield* Audit.run([folder], { baselineFile: `${folder}/baseline.json` })).toMatchObject({
        findings: [],
        fixed: []
      })
      const { findings } = yield* audit({ "a.js": `${wrapper}get('/a')` })
      const later = yield* audit(
        { "a.js": `${wrapper}${careful}get('/a')` },
        { baseline: findings.map(({ fingerprint }) => fingerprint) }
      )
      expect([findings.length, places(later, "no-timeout")]).toEqual([1, []])
    }))

  it.scoped("that is broken or from a later release is refused", () =>
    Effect.gen(function*() {
      const cwd = yield* project({ "a.js": call })
      for (const [text, message] of [
        ["{", "is not valid JSON"],
        ["[]", "has no format number"],
        [`{ "format": 2 }`, "Upgrade"]
      ]) {
        writeFileSync(join(cwd, "b.json"), text)
        expect((yield* Effect.flip(Audit.run(["."], { cwd, baselineFile: "b.json" }))).message).toContain(message)
      }
    }))
})

describe("a finding's words", () => {
  check("fit the code and the library", {
    "a.js": call,
    "b.py": `import boto3, requests
def a():
    r = requests.get(u)
    r.raise_for_status
    return r.text
async def b():
    return boto3.client("s3").get_object(Key=k)`
  }, ({ findings }) => {
    const at = (place, name) => findings.find(({ file, line, rule }) => `${file}:${line}` === place && rule === name)
    expect(at("a.js:1", "no-timeout").fix).toBe("Give the call a deadline: `signal: AbortSignal.timeout(ms)`.")
    expect(at("b.py:3", "no-timeout").fix).toContain("requests.Session")
    expect(at("b.py:3", "status-unchecked").message).toContain("never called")
    expect(at("b.py:7", "single-worker-hang").message).toContain("for up to 60 s on each attempt")
  })

  check("do not take a 404 that is expected for a swallowed failure", {
    "a.py": `import urllib.request, urllib.error
@app.get("/a")
def a():
    try:
        return urllib.request.urlopen(u, timeout=2).read()
    except urllib.error.HTTPError as e:
        if e.code == 404: return None
        raise
@app.get("/b")
def b():
    try:
        return urllib.request.urlopen(u, timeout=2).read()
    except urllib.error.HTTPError:
        return None`
  }, (report) => expect(column(report, "clientError")).toEqual(["crash (request)", "swallowed"]))
})

it("the manual lists every rule and every library", () => {
  const manual = ["audit", "audit-libraries"].map((page) => readFileSync(`docs/${page}.md`, "utf8")).join()
  expect(
    [...rules.map(({ id }) => `\`${id}\``), ...builtIn.map(({ stack }) => `| ${stack} `)].filter((name) =>
      !manual.includes(name)
    )
  ).toEqual([])
})
