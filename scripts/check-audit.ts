/** Checks the audit and the probe on a folder of small programs that each show one kind of mistake: `tsx scripts/check-audit.ts <folder>`. */
import { Effect } from "effect"
import { Audit, Probe } from "effect-resilience/audit"
import { spawnSync } from "node:child_process"
import { readdirSync } from "node:fs"
import { join } from "node:path"
import { isDeepStrictEqual } from "node:util"

const folder = process.argv[2]
if (folder === undefined) throw new RangeError("Give the folder of cases")

interface Expected {
  /** Each call as `file:line`, with the cells of its matrix that matter. A cell that starts with `!` must not be that. */
  readonly calls: Readonly<Record<string, Partial<Record<Audit.Mode, string>>>>
  /** The places of every finding, by rule. A priority follows a place where it matters. */
  readonly findings: Readonly<Record<string, ReadonlyArray<string>>>
  readonly holds?: (report: Audit.Report) => boolean
}

const at = (file: string, ...lines: ReadonlyArray<number>): Array<string> => lines.map((line) => `${file}:${line}`)
const each = (places: ReadonlyArray<string>, cells: Expected["calls"][string] = {}) =>
  Object.fromEntries(places.map((place) => [place, cells]))

const components = ["a.vue:1", "b.svelte:1"]
const effects = [...at("a.ts", 6, 10, 12), "v4.ts:5"]
const injected = at("a.py", 8, 11, 16, 22, 25)
const sources = ["flow.js:2", "modern.ts:2", "noext:3", "p314.py:4"]
const notRetried = { serverError: "!retried", clientError: "!retried", network: "!retried" }

const cases: Readonly<Record<string, Expected>> = {
  "blob-url": { calls: {}, findings: {} },
  "components": {
    calls: each(components),
    findings: { "no-timeout": components, "status-unchecked": components, "decode-unguarded": components },
    holds: (report) => Audit.render(report, "terminal").endsWith("Not read: 1 Go file.")
  },
  "contract-calls": {
    calls: { "b.py:4": { serverError: "crash" }, "b.py:6": {} },
    findings: { "status-unchecked": ["b.py:5"] }
  },
  "dropped-stream-errors": {
    calls: { "a.ts:4": { serverError: "swallowed" } },
    findings: { "swallowed-error": ["a.ts:4"] },
    holds: ({ calls }) => calls[0]?.worstCaseSeconds === 9
  },
  "effect": {
    calls: each(effects, { serverError: "unknown", network: "hang" }),
    findings: { "no-timeout": effects },
    holds: ({ calls }) => calls.every(({ retries }) => retries.length === 0)
  },
  "floating-promises": {
    calls: each(at("a.js", 3, 5), { network: "crash" }),
    findings: { "unhandled-rejection": ["a.js:3 P0", "a.js:5 P0"] }
  },
  "guarded-retry": { calls: { "a.py:15": notRetried }, findings: { "retry-by-message": ["a.py:8"] } },
  "idle-deadlines": { calls: each(at("a.ts", 1, 2, 3)), findings: { "no-timeout": at("a.ts", 1, 2, 3) } },
  "injected-clients": {
    calls: each(injected, { notJson: "!handled" }),
    findings: {
      "no-timeout": injected,
      "status-unchecked": injected,
      "decode-unguarded": at("a.py", 8, 11),
      "single-worker-hang": ["a.py:25 P0"]
    }
  },
  "key-in-params": {
    calls: { ...each(at("a.py", 3, 5)), "a.py:7": { serverError: "wrong data" } },
    findings: { "exposed-secret": at("a.py", 3, 5), "status-unchecked": ["a.py:7"] }
  },
  "langchain": {
    calls: { "a.py:6": {} },
    findings: { "retry-unbounded": ["a.py:4 P0"], "retry-no-backoff": ["a.py:4"], "retry-permanent": ["a.py:6"] }
  },
  "narrow-except": {
    calls: { "a.py:3": { serverError: "handled", network: "crash" } },
    findings: { "narrow-handler": ["a.py:5"] }
  },
  "nest": {
    calls: each(at("a.ts", 7, 8)),
    findings: { "no-timeout": at("a.ts", 7, 8) },
    holds: ({ calls }) => calls.every(({ stack }) => stack === "axios")
  },
  "path-alias": {
    calls: each(at("server/kids.ts", 2, 3)),
    findings: { "no-timeout": at("server/kids.ts", 2, 3) },
    holds: ({ plan }) => plan.map(({ rootCause }) => rootCause).join() === "no-timeout at server/base.ts:2"
  },
  "retry-by-message": {
    calls: { ...each([...at("a.py", 5, 13), "b.py:14"], notRetried), "a.py:19": { serverError: "swallowed" } },
    findings: { "retry-by-message": [...at("a.py", 7, 15), "b.py:8"], "swallowed-error": ["a.py:19"] }
  },
  "sdks": {
    calls: each(at("a.js", 4, 5, 6)),
    findings: {
      "retry-unbounded": ["a.js:4 P0"],
      "retry-no-backoff": ["a.js:4"],
      "retry-permanent": ["a.js:4"],
      "duplicate-submit": ["a.js:4 P1"],
      "no-timeout": at("a.js", 5, 6)
    }
  },
  "success-on-500": { calls: each(at("a.ts", 1, 2)), findings: { "status-unchecked": at("a.ts", 1, 2) } },
  "syntax": {
    calls: each(sources),
    findings: { "no-timeout": sources, "status-unchecked": ["noext:3"] },
    holds: ({ skipped }) => skipped.length === 0
  }
}

const tell = (name: string, actual: unknown, expected: unknown): void => {
  const isRight = isDeepStrictEqual(actual, expected)
  console.log(
    isRight
      ? `ok  ${name}`
      : `BAD ${name}\n  got      ${JSON.stringify(actual)}\n  expected ${JSON.stringify(expected)}`
  )
  if (!isRight) process.exitCode = 1
}

for (const [name, { calls, findings, holds }] of Object.entries(cases)) {
  const report = await Effect.runPromise(Audit.run(["."], { cwd: join(folder, name) }))
  const wanted = Object.entries(findings).flatMap(([rule, places]) => places.map((place) => `${rule} ${place}`))
  const fits = (cell: string, { result }: Audit.Outcome): boolean =>
    cell.startsWith("!") ? result !== cell.slice(1) : result === cell
  tell(
    name,
    {
      calls: Object.fromEntries(report.calls.map(({ file, line, matrix }) => [
        `${file}:${line}`,
        Object.fromEntries(
          Object.entries(calls[`${file}:${line}`] ?? {}).map(([mode, cell]) => {
            const outcome = matrix[mode as Audit.Mode]
            return [mode, fits(cell, outcome) ? cell : outcome.result]
          })
        )
      ])),
      findings: report.findings.map(({ file, line, priority, rule }) => {
        const found = `${rule} ${file}:${line}`
        return wanted.includes(found) ? found : `${found} ${priority}`
      }).toSorted(),
      holds: holds?.(report) ?? true
    },
    { calls, findings: wanted.toSorted(), holds: true }
  )
}

const unchecked = readdirSync(folder, { withFileTypes: true }).filter((entry) =>
  entry.isDirectory() && entry.name !== "probe" && !(entry.name in cases)
)
if (unchecked.length > 0) console.log(`No result is recorded for ${unchecked.map(({ name }) => name).join(", ")}`)

const statuses = ["one-503", "outage", "retry-after", "quota", "bad-key", "not-found"]
const broken = ["reset", "silence", "stall", "cut", "not-json"]
const shapes = ["error-in-200", "empty-object", "null-data", "unexpected-keys"]

const probe = async (
  name: string,
  run: (path: string) => ReturnType<typeof Probe.command>,
  expected: readonly [Probe.Verdict, Probe.Verdict, Probe.Verdict]
): Promise<void> => {
  const results = await Effect.runPromise(run(join(folder, "probe", name)))
  tell(
    `probe/${name}`,
    results.slice(1).map(({ mode, verdicts }) => `${mode}: ${verdicts}`),
    [statuses, broken, shapes].flatMap((modes, index) => modes.map((mode) => `${mode}: ${expected[index]}`))
  )
}

const command = (program: string) => (path: string) =>
  Probe.command([program, path], { env: { OPENAI_BASE_URL: "/v1" } })

await probe("swallow.mjs", command(process.execPath), [
  "exited 0 on garbage",
  "exited 0 on garbage",
  "exited 0 on garbage"
])
await probe("crash.mjs", command(process.execPath), ["tripped on garbage", "failed cleanly", "tripped on garbage"])
await probe(
  "svc.mjs",
  (path) =>
    Probe.service([process.execPath, path], { env: { RATES_URL: "" }, request: "GET /price", reply: `{"usd":1.1}` }),
  ["failed cleanly", "failed cleanly", "failed cleanly"]
)
if (spawnSync("python3", ["-c", "import requests"]).status !== 0) {
  throw new Error("probe/good.py needs python3 with requests")
}
await probe("good.py", command("python3"), ["failed cleanly", "failed cleanly", "tripped on garbage"])
