import { Command } from "@effect/cli"
import { NodeContext } from "@effect/platform-node"
import { describe, expect, it } from "@effect/vitest"
import { Console, Effect } from "effect"
import { DeadLetters, Run } from "effect-resilience"
import { FileStore } from "effect-resilience/node"
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { budget } from "../../src/cli/recovery/budget.js"
import { history, holds, tasks } from "../../src/cli/recovery/controls.js"
import { dlq } from "../../src/cli/recovery/dlq.js"
import { inbox } from "../../src/cli/recovery/inbox.js"
import { runs } from "../../src/cli/recovery/runs.js"
import { status } from "../../src/cli/recovery/status.js"
import { temporaryDirectory } from "../store/support.js"
import { charge, define, hold, park, step, support } from "../support/operating.js"
import { eventually } from "../support/sockets.js"
import { failure, hang, quiet } from "../support/time.js"

const root = Command.withSubcommands(Command.make("cli"), [status, runs, inbox, dlq, tasks, holds, budget, history])

/** Runs a command in this process, since starting one for each would take minutes. Words are split at spaces. */
const commandOn = (store) => (words, ...more) =>
  Console.consoleWith((base) =>
    Effect.gen(function*() {
      const [out, err] = [[], []]
      const into = (lines) => (text) => Effect.sync(() => void lines.push(text))
      const argv = ["node", "cli", ...words.split(" "), ...more, "--store", store]
      yield* Command.run(root, { name: "cli", version: "0" })(argv).pipe(
        Effect.withConsole({ ...base, log: into(out), error: into(err) }),
        Effect.provide(NodeContext.layer)
      )
      const code = process.exitCode ?? 0
      process.exitCode = undefined
      return { code, out: out.join("\n"), err: err.join("\n") }
    })
  )

const operating = (title, body) =>
  it.scopedLive(title, () =>
    Effect.flatMap(temporaryDirectory, (directory) => {
      const run = commandOn(directory)
      const json = (...words) => Effect.map(run(...words, "--json"), ({ out }) => JSON.parse(out))
      const test = Effect.scoped(Effect.gen(() => body({ run, json, directory })))
      return quiet(Effect.provide(test, FileStore.layer(directory)))
    }))

const contents = (directory) =>
  readdirSync(directory, { recursive: true }).sort().map((name) =>
    name.endsWith(".json") ? [name, readFileSync(join(directory, name), "utf8")] : name
  )

const idsOf = ({ runs }) => runs.map(({ runId }) => runId)

describe("the operator's commands", () => {
  operating(
    "exit from `status` with 0 when all is well, and with 1 and the reasons when not",
    function*({ json, run }) {
      const task = define("mail", () => Effect.void)
      yield* task.execute("done", 1)
      expect(yield* run("status")).toMatchObject({ code: 0, out: expect.stringContaining("Nothing needs attention.") })
      yield* Effect.all([task.submit("queued", 1), park("bill\u001b[2J", 1), hold("groq")])
      const { code, out } = yield* run("status")
      expect([code, out.includes("\u001b")]).toEqual([1, false])
      for (const line of [
        /^Runs +1 queued, 1 finished$/m,
        /^Letters +1 parked$/m,
        /mail: no worker$/m,
        /^Holds +groq: QuotaExhausted, for another /m,
        /^Incidents +Ticket LettersParked/m,
        /NoWorker .*No worker is running for "mail", which has 1 queued run\.\n +Parked .*The key was refused\./
      ]) expect(out).toMatch(line)
      expect(yield* json("status")).toMatchObject({ healthy: false, runs: { Queued: 1, Finished: 1 } })
    }
  )

  operating("show a hung step as stuck, with the run's owner and each step's times", function*({ json, run }) {
    const task = define("sync", () => Effect.all([step("read", Effect.void), step("write", hang)]), { stuckAfter: 50 })
    yield* Effect.forkScoped(task.execute("r", 1))
    yield* eventually(Effect.map(json("runs list --status stuck"), ({ runs }) => runs[0]?.stuck.step === "write"))
    const { out } = yield* run("runs show r")
    for (const line of [
      /^r: Stuck, with 1 saved step/,
      new RegExp(`^Owner: ${process.pid}:`, "m"),
      /^Stuck: no progress for .*, in write$/m,
      /^Begun and not saved: write, with the idempotency key \w{32}$/m,
      /^read +Done +\d{4}-\S+Z +\d{4}-\S+Z/m,
      /^write +Running +\d{4}-\S+Z +- /m
    ]) expect(out).toMatch(line)
    expect(yield* run("runs show nothing")).toMatchObject({ code: 2, err: "There is no run \"nothing\"." })
  })

  operating("filter and page the runs", function*({ json, run }) {
    const [a, b] = ["a", "b"].map((name) => define(name, (n) => n % 2 ? failure("Auth") : Effect.void))
    for (let n = 0; n < 8; n++) yield* Effect.delay(Effect.ignore((n < 6 ? a : b).execute(`r${n}`, n)), 2)
    const first = yield* json("runs list --task a --status FINISHED --limit 2")
    const second = yield* json("runs list --task a --status finished --limit 2 --after", first.next)
    expect([idsOf(first), idsOf(second), second.next]).toEqual([["r4", "r2"], ["r0"], undefined])
    expect((yield* run("runs list --status failed --limit 1")).out).toMatch(/\nr7 +b +Failed.*\n.*Add --after \w+/)
    for (const [flags, words] of [["--status done", "Finished"], ["--after x", "cursor"], ["--limit 0", "limit"]]) {
      expect(yield* run(`runs list ${flags}`)).toMatchObject({ code: 2, err: expect.stringContaining(words) })
    }
  })

  operating("change nothing in a dry run, nor when a flag is misspelt", function*({ directory, json, run }) {
    const task = define("t", (n) => n ? failure("Auth") : Effect.void)
    yield* Effect.all([task.execute("done", 0), Effect.flip(task.execute("failed", 1)), hold("groq")])
    const [{ id }] = yield* DeadLetters.list()
    const before = contents(directory)
    for (const [words, changed] of [
      ["runs cancel --task t", ["failed"]],
      ["runs retry --status failed", ["failed"]],
      ["runs remove done failed", ["done", "failed"]],
      ["dlq retry --task t", [id]],
      ["dlq discard --task t", [id]],
      ["holds clear --all", ["groq"]]
    ]) expect(yield* json(words, "--dry-run")).toEqual({ changed, skipped: [], dryRun: true })
    expect((yield* run("runs prune --days 0 --dry-run")).out).toBe("Would prune 1 run.")
    for (const words of ["runs cancel failed", "runs remove done", `dlq discard ${id}`, "holds clear groq"]) {
      expect(yield* run(words, "--dryrun")).toMatchObject({ code: 2, err: expect.stringContaining("no flag --dryrun") })
    }
    for (const words of ["runs cancel", "runs remove done --task t", "dlq discard", "holds clear"]) {
      expect((yield* run(words)).code).toBe(2)
    }
    expect(contents(directory)).toEqual(before)
  })

  operating("cancel with and without undos, retry, and record who did it", function*({ json, run }) {
    const done = []
    const note = (text) => Effect.sync(() => void done.push(text))
    let isDown = true
    const task = define("t", (id) =>
      Effect.all([
        step("book", Effect.void, { undo: () => note(`undo ${id}`) }),
        step("mail", Effect.suspend(() => isDown ? failure("Overloaded") : note(`mail ${id}`)))
      ]))
    for (const id of ["a", "b", "c"]) yield* Effect.flip(task.execute(id, id))
    isDown = false
    expect([
      yield* run("runs cancel a --operator ada"),
      yield* run("runs cancel b nothing --no-undo --operator ada"),
      yield* run("runs retry c --operator grace")
    ]).toMatchObject([
      { code: 0, out: "1 run cancelled." },
      { code: 2, out: "1 run cancelled.", err: expect.stringContaining("Skipped nothing") },
      { code: 0, out: "1 run handed to the workers." }
    ])
    yield* DeadLetters.drain([task])
    expect([done.toSorted(), (yield* json("status")).runs]).toEqual([["mail c", "undo a"], {
      Cancelled: 2,
      Finished: 1
    }])
    expect((yield* run("history")).out).toMatch(
      /grace +RetryRuns +1 +c\n.*ada +CancelRuns +1 +b\n.*ada +CancelRuns +1 +a$/
    )
  })

  operating("approve and deny an agent's call", function*({ json, run }) {
    const paid = []
    const task = support(paid)
    yield* Effect.all([task.start("yes", 1), task.start("no", 1)])
    const { approvals: [{ name }] } = yield* json("inbox")
    expect((yield* run("inbox --task support")).out).toMatch(
      /Run "yes" waits for "agent approve pay 1\.1 \w{8}".*\n +Details: .*"tool":"pay","input":\{"invoice":0\}/
    )
    expect([yield* run("runs signal yes aprove true"), yield* run("runs signal yes", name, "yes")]).toMatchObject([
      { code: 0, err: expect.stringContaining(`What waits is "${name}"`) },
      { code: 2, err: expect.stringContaining("JSON") }
    ])
    expect(yield* run("runs signal yes", name, "true")).toEqual({ code: 0, out: "1 run signalled.", err: "" })
    yield* run("runs signal no", name, JSON.stringify({ approved: false, reason: "Too much." }))
    expect((yield* run("inbox")).out).toBe("Nothing waits for a person.")
    yield* DeadLetters.drain([task])
    expect([yield* task.result("yes"), yield* task.result("no"), paid])
      .toEqual(["Paid.", expect.stringContaining("Too much."), [0]])
  })

  operating("amend a review that gave no result for a step that returns a struct", function*({ json, run }) {
    yield* Effect.flip(charge.execute("r", 1))
    expect((yield* run("inbox")).out).toMatch(/^REVIEWS.*\nRun "r", step "pay", try 1,/)
    expect(yield* run("runs review r pay --try 2 --happened"))
      .toMatchObject({ code: 2, err: expect.stringContaining("is at try 1") })
    expect((yield* run("runs review r pay --try 1 --happened --retry")).code).toBe(0)
    yield* DeadLetters.drain([charge])
    expect([(yield* json("runs show r")).failure.reason, (yield* json("inbox")).reviews])
      .toMatchObject(["BadResult", [{ runId: "r", step: "pay" }]])
    expect((yield* run("runs review r pay --retry --result", "{\"id\":\"ch_1\"}")).code).toBe(0)
    yield* DeadLetters.drain([charge])
    expect([yield* charge.result("r"), yield* DeadLetters.list()]).toEqual([{ id: "ch_1" }, []])
  })

  operating("keep each task's letters apart, and end a run whose letter is discarded", function*({ json, run }) {
    const [mail, bill] = ["mail", "bill"].map((name) => define(name, () => step("send", failure("Auth"))))
    yield* Effect.all([Effect.flip(mail.execute("m", 1)), Effect.flip(bill.execute("b", 1))])
    const tasksIn = (list) => list.map(({ task }) => task).toSorted()
    expect([
      tasksIn((yield* json("dlq groups")).groups),
      tasksIn((yield* json("dlq groups --task mail")).groups),
      tasksIn((yield* json("dlq list --task bill")).letters)
    ]).toEqual([["bill", "mail"], ["mail"], ["bill"]])
    expect((yield* run("dlq discard --task mail")).out).toBe("1 letter discarded.")
    yield* DeadLetters.sweep()
    expect([tasksIn(yield* DeadLetters.list()), idsOf(yield* json("runs list --status discarded"))])
      .toEqual([["bill"], ["m"]])
    expect([yield* json("runs prune --days 0"), (yield* Run.list).length]).toEqual([{ pruned: 1 }, 1])
  })

  operating("refuse a namespace on a directory where that could pass a gate", function*({ run }) {
    yield* define("t", () => Effect.void).submit("r", 1)
    const err = expect.stringContaining("A directory has none")
    expect([yield* run("budget check --namespace typo"), yield* run("runs list --namespace typo")])
      .toMatchObject([{ code: 2, err }, { code: 0, err }])
  })

  operating("pause and resume a task, and list and clear holds", function*({ json, run }) {
    const task = define("t", () => Effect.void)
    yield* Effect.all([task.submit("r", 1), hold("groq"), hold("openai")])
    expect([yield* run("tasks pause t --operator ada"), yield* run("tasks pause typo")]).toMatchObject([
      { code: 0, err: "" },
      { code: 0, err: expect.stringContaining("Check the name") }
    ])
    expect((yield* run("tasks list")).out).toMatch(/\nt +0 +1 +0 +0 +by ada at /)
    expect((yield* DeadLetters.drain([task])).succeeded).toBe(0)
    expect([(yield* run("tasks resume t")).out, (yield* DeadLetters.drain([task])).succeeded])
      .toEqual(["1 task resumed.", 1])
    expect([(yield* run("holds clear groq")).out, yield* json("holds list")])
      .toMatchObject(["1 hold cleared.", { holds: [{ provider: "openai", reason: "QuotaExhausted" }] }])
  })

  it.scopedLive("fail a gate on a folder that is empty or holds something else, and write nothing there", () =>
    Effect.gen(function*() {
      const [empty, project] = [yield* temporaryDirectory, yield* temporaryDirectory]
      mkdirSync(join(project, "runs"))
      writeFileSync(join(project, "runs", "notes.json"), "{}")
      writeFileSync(join(project, "package.json"), "{}")
      for (const folder of [empty, project]) {
        const before = contents(folder)
        for (const words of ["budget check", "status", ...folder === project ? ["runs list", "tasks pause t"] : []]) {
          expect(yield* commandOn(folder)(words)).toMatchObject({ code: 2, err: expect.stringContaining("no store") })
        }
        expect(contents(folder)).toEqual(before)
      }
    }))
})
