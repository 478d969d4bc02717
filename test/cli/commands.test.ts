import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { DeadLetters, ErrorBudget, Run } from "effect-resilience"
import { FileStore } from "effect-resilience/node"
import { Fault, FaultServer } from "effect-resilience/testing"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { parseFaults } from "../../src/chaos/notation.js"
import { temporaryDirectory } from "../store/support.js"
import { cli, cliCommand, node } from "../support/processes.js"
import { eventually } from "../support/sockets.js"
import { failure, quiet } from "../support/time.js"

const inStore = (body) => () =>
  Effect.flatMap(temporaryDirectory, (directory) => {
    const run = (...args) => cli(args, { env: { ...process.env, EFFECT_RESILIENCE_STORE: directory } })
    return quiet(Effect.provide(Effect.gen(() => body(run, directory)), FileStore.layer(directory)))
  })

describe("the command line", () => {
  it.scopedLive(
    "lists, shows, retries and discards dead letters",
    inStore(function*(run) {
      const { failure: { fingerprint }, id } = yield* DeadLetters.send({
        task: "mail\u001b[2J",
        payload: "\u009b",
        error: failure("Auth")
      })
      expect(run("dlq", "list").stdout).toMatch(new RegExp(`ID +TASK +STATE.*\\n${id} +mail\uFFFD\\[2J +Parked`))
      const shown = run("dlq", "show", id, "--json").stdout
      expect([JSON.parse(shown).payload, shown.includes("\u009b")]).toEqual(["\u009b", false])
      expect([run("dlq", "retry", "--group", fingerprint).status, (yield* DeadLetters.list())[0].state]).toEqual([
        0,
        "Due"
      ])
      expect([run("dlq", "discard", id, "nothing"), yield* DeadLetters.list()]).toMatchObject([{
        status: 2,
        stderr: expect.stringContaining("Skipped nothing")
      }, []])
    })
  )

  it.scopedLive(
    "lists and reviews runs",
    inStore(function*(run) {
      const pay = Run.execute(
        "order",
        Run.step("pay", Schema.String, Effect.fail(failure("Timeout")), { repeatable: false })
      )
      yield* Effect.flip(pay)
      expect(JSON.parse(run("runs", "list", "--json").stdout).runs).toMatchObject([{
        runId: "order",
        status: "Failed",
        failure: { reason: "NeedsReview" }
      }])
      expect([run("runs", "review", "--result", "\"paid\"", "order", "pay").status, yield* pay]).toEqual([0, "paid"])
      expect(run("runs", "prune", "--days", "0").stdout).toBe("Pruned 1 run.\n")
    })
  )

  it.scopedLive(
    "gates deploys on the budget, and not on a mistyped path",
    inStore(function*(run, directory) {
      const record = (outcome) =>
        Effect.flatMap(ErrorBudget.ErrorBudget, (budget) => Effect.replicateEffect(budget.record("api", outcome), 20))
          .pipe(Effect.provide(Layer.fresh(ErrorBudget.layer({ objectives: { api: { target: 0.9 } } }))))
      yield* record("Success")
      expect(run("budget", "check")).toMatchObject({
        status: 0,
        stdout: expect.stringContaining("Deploys are allowed")
      })
      yield* record("Failure")
      expect([
        run("budget", "check").status,
        run("budget", "status", "--json").stdout.includes("\"frozen\": true"),
        run("budget", "check", "--store", join(directory, "typo")).status
      ]).toEqual([1, true, 2])
    })
  )

  it.scopedLive("serves a script from a file in front of an upstream, and logs no key", () =>
    Effect.gen(function*() {
      const upstream = yield* FaultServer.make([Fault.reply("real"), Fault.reset])
      const file = join(yield* temporaryDirectory, "faults.txt")
      writeFileSync(file, "\uFEFF# a drill\r\n\r\n429:2s\r\nok\r\n")
      const server = yield* node(
        ...cliCommand,
        "chaos",
        "serve",
        "--port",
        "0",
        "--file",
        file,
        "--upstream",
        `${upstream.url}/base`
      )
      yield* eventually(Effect.sync(() => server.output.includes("\n")))
      const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(server.output)
      const get = Effect.promise(() =>
        fetch(`${url}/thing?key=canary-1`, { headers: { authorization: "Bearer canary-2" } }).then(async (
          r
        ) => [r.status, r.headers.get("retry-after"), await r.text()])
      )
      expect([(yield* get).slice(0, 2), yield* get]).toEqual([[429, "2"], [200, null, "real"]])
      expect(yield* upstream.requests).toMatchObject([{
        url: `${upstream.url}/base/thing?key=canary-1`,
        headers: { authorization: "Bearer canary-2" }
      }])
      expect((yield* Effect.exit(get))._tag).toBe("Failure")
      yield* eventually(Effect.sync(() => server.output.includes("The upstream gave no response: ECONNRESET")))
      yield* server.kill("SIGINT")
      expect([server.output.includes("GET /thing -> 429"), server.output.includes("canary")]).toEqual([true, false])
    }))

  it("reads scripts as words or JSON, and names what is wrong with one", () => {
    expect(parseFaults("503*2, overloaded:250ms@1s cut")).toEqual([
      Fault.status(503),
      Fault.status(503),
      Fault.delay(1000, Fault.error("Overloaded", { retryAfter: 250 })),
      Fault.cut()
    ])
    expect(parseFaults(JSON.stringify([503, Fault.stall({ after: 2 })]))).toEqual([
      Fault.status(503),
      Fault.stall({ after: 2 })
    ])
    for (const [text, words] of [
      ["", "no steps"],
      ["999", "not a fault"],
      ["[{\"_tag\":\"Status\"}]", "Step 1"],
      ["[1,", "not valid JSON"],
      ["ok*9999 ".repeat(11), "at most"]
    ]) expect(() => parseFaults(text)).toThrow(words)
    expect(cli(["chaos", "serve", "--script", "oops"])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("\"oops\" is not a fault")
    })
  })
})
