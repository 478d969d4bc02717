import { afterAll, beforeAll, expect, it } from "@effect/vitest"
import { Effect, Runtime, Schema } from "effect"
import { DeadLetters, ErrorBudget, Run } from "effect-resilience"
import { chromium } from "playwright-core"
import { buildPage } from "../../scripts/console-page.js"
import { charge, define, hold, park, step, support } from "../support/operating.js"
import { find, withChromium } from "../support/servers.js"
import { failure, hang } from "../support/time.js"
import { served, token } from "./support.js"

const sections = ["Overview", "Runs", "Inbox", "Letters", "Providers", "Incidents", "History"]

const spendBudget = Effect.gen(function*() {
  const budgets = yield* ErrorBudget.ErrorBudget
  for (let call = 0; call < 200; call++) yield* budgets.record("api", call < 10 ? "Failure" : "Success")
}).pipe(Effect.provide(ErrorBudget.layer({ objectives: { api: { target: 0.9 } } })))

withChromium("the console's page", () => {
  let browser
  beforeAll(async () => {
    buildPage()
    browser = await chromium.launch({ executablePath: find("chromium") })
  })
  afterAll(() => browser?.close())

  /** A test fails if its page throws, breaks its own policy, or asks anything of another address. */
  const test = (title, body, { readOnly = false, width = 1280 } = {}) =>
    it.live(
      title,
      served(function*(context) {
        const run = Runtime.runPromise(yield* Effect.runtime())
        const page = yield* Effect.acquireRelease(
          Effect.promise(() => browser.newPage({ viewport: { width, height: 800 } })),
          (page) => Effect.promise(() => page.close())
        )
        const troubles = []
        page.setDefaultTimeout(60_000)
        page.on("pageerror", (error) => troubles.push(error.message))
        page.on("dialog", (dialog) => (troubles.push(dialog.message()), dialog.dismiss()))
        page.on("console", (line) => /Content.Security.Policy/i.test(line.text()) && troubles.push(line.text()))
        page.on(
          "request",
          (sent) => new URL(sent.url()).origin === new URL(context.url).origin || troubles.push(sent.url())
        )
        const helpers = {
          open: (route = "") => page.goto(`${context.url}#/${route}`),
          see: (words) => page.getByText(words).first().waitFor(),
          press: (name, within = page) => within.getByRole("button", { name, exact: true }).first().click(),
          visit: async (name) => {
            await page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name }).click()
            await page.getByRole("heading", { level: 1, name: new RegExp(name, "i") }).waitFor()
            await page.getByText("Loading…").waitFor({ state: "detached" })
          }
        }
        yield* Effect.promise(() => body({ ...context, ...helpers, page, run }))
        expect(troubles).toEqual([])
      }, { readOnly })
    )

  test("asks for the token, and takes it out of the address", async ({ open, page, press, see, url }) => {
    await page.goto(new URL("/", url).href)
    await page.getByLabel("Token").fill(token)
    await press("Open the console")
    await see("All clear")
    await open("runs")
    await see("No run fits this filter.")
    expect(page.url()).not.toContain(token)
  })

  test("shows new trouble by itself, and leads to a stuck run's timeline", async ({ link, open, page, run, see }) => {
    await open()
    await see("All clear")
    const task = define("sync", () => Effect.all([step("read", Effect.void), step("write", hang)]), { stuckAfter: 50 })
    await run(Effect.forkScoped(task.execute("nightly", 1)))
    await see(/"nightly" of "sync" has been in the step "write"/)
    await page.getByRole("link", { name: "Open run" }).click()
    await see("Timeline")
    expect(await page.locator(".timeline summary").allTextContents())
      .toEqual([expect.stringMatching(/^readDone\d+/), expect.stringMatching(/^writeRunning\d+/)])
    link.isDown = true
    await see("Offline")
    await see("The store is down.")
    link.isDown = false
    await see(/^Live$/)
  })

  test("cancels a run by keyboard alone, asks first, and records who did", async ({ open, page, run, see, visit }) => {
    await run(define("t", () => Effect.void).submit("order-1", 1))
    const isCancelled = async () => (await run(Run.get("order-1"))).value.cancelled === true
    const focused = () =>
      page.evaluate(() => document.activeElement.closest("label")?.textContent ?? document.activeElement.textContent)
    const tabTo = async (words) => {
      await see(words)
      for (let presses = 0; (await focused()).trim() !== words; presses++) {
        expect(presses, `Tab never reached "${words}"`).toBeLessThan(60)
        await page.keyboard.press("Tab")
      }
    }
    const enter = async (words) => (await tabTo(words), page.keyboard.press("Enter"))
    await open()
    await tabTo("Acting as")
    await page.keyboard.type("grace")
    for (const words of ["Runs", "order-1", "Cancel…"]) await enter(words)
    await expect.poll(focused, { timeout: 60_000 }).toBe("Go back")
    await page.keyboard.press("Escape")
    await page.getByRole("dialog", { includeHidden: true }).waitFor({ state: "detached" })
    expect([await focused(), await isCancelled()]).toEqual(["Cancel…", false])
    await page.keyboard.press("Enter")
    await page.getByRole("dialog").waitFor()
    await enter("Cancel the run")
    await see("1 run cancelled.")
    await visit("History")
    expect([await isCancelled(), await page.locator("tbody tr").allTextContents()])
      .toEqual([true, [expect.stringMatching(/^Cancel runsgrace \(console\).*order-1/)]])
  })

  test("approves and denies an agent's calls, and takes a review", async ({ open, page, press, run, see }) => {
    const paid = []
    const agent = support(paid)
    await run(Effect.all([agent.start("yes", 1), agent.start("no", 1), Effect.flip(charge.execute("order", 1))]))
    const [dialog, item] = [
      page.getByRole("dialog"),
      (id) => page.getByRole("listitem").filter({ has: page.getByRole("link", { name: id, exact: true }) })
    ]
    const answered = (id) => item(id).waitFor({ state: "detached" })
    await open("inbox")
    await see("An agent asks to call pay")
    await press("Approve…", item("yes"))
    await press("Approve", dialog)
    await answered("yes")
    await press("Deny…", item("no"))
    await dialog.getByLabel("Reason").fill("Too much.")
    await press("Deny", dialog)
    await answered("no")
    await press("It took effect…")
    await dialog.getByLabel("Result").fill("{id: 1}")
    await press("Record and resume")
    await see("That is not valid JSON.")
    await dialog.getByLabel("Result").fill("{\"id\": \"ch_1\"}")
    await press("Record and resume")
    await answered("order")
    await run(DeadLetters.drain([agent, charge]))
    expect([paid, await run(Effect.all([agent.result("yes"), agent.result("no"), charge.result("order")]))])
      .toEqual([[0], ["Paid.", expect.stringContaining("Too much."), { id: "ch_1" }]])
  })

  test("discards only the letters that it counted when it asked", async ({ open, press, run, see }) => {
    await run(Effect.all([park("mail", 1), park("mail", 2), park("bill", 3)]))
    await open("letters?task=mail")
    await press("Discard all…")
    await see(/This changes 2 letters/)
    await run(park("mail", 4))
    await press("Discard for good")
    await see("2 letters discarded.")
    expect((await run(DeadLetters.list())).map(({ payload }) => payload).toSorted()).toEqual([3, 4])
  })

  test("pages runs, pauses a task, clears a hold and draws a budget", async ({ open, operations, page, press, run, see, visit }) => {
    const task = define("t", () => Effect.void)
    await run(Effect.all([Effect.forEach(Array(53).keys(), (n) => task.submit(`r${n}`, n)), hold("groq"), spendBudget]))
    await open()
    await press("Pause")
    await see("1 task paused.")
    await visit("Runs")
    expect(await page.locator("tbody tr").count()).toBe(50)
    await page.getByRole("link", { name: "Next page" }).click()
    await page.getByRole("link", { name: "First page" }).waitFor()
    expect(await page.locator("tbody tr").count()).toBe(3)
    await visit("Providers")
    const [track, bar] = [await page.locator(".track").boundingBox(), await page.locator(".track span").boundingBox()]
    expect([bar.x, bar.width]).toEqual([track.x, expect.closeTo(track.width / 2, 0)])
    await press("Clear…")
    await press("Clear the hold")
    await see("No provider is held.")
    expect(await run(operations.status)).toMatchObject({ holds: [], tasks: [{ paused: { by: "ada (console)" } }] })
  })

  /** Trouble of every kind, with `text` wherever a user or a provider chooses the words. */
  const trouble = (text) =>
    Effect.all([
      Effect.flip(define(text, () => step(text, failure("Auth", { message: text }))).execute(text, { [text]: text })),
      define("ask", () => Run.waitFor(text, Schema.Boolean, { details: text })).start(`${text}?`, 1),
      Effect.flip(charge.execute(`${text}!`, 1)),
      hold(text),
      spendBudget
    ])

  const everyView = async ({ open, page, see, visit }, runId, check) => {
    await open()
    for (const name of sections) await check(name, await visit(name))
    await visit("Letters")
    await page.getByRole("link", { name: "1 letter: Auth" }).click()
    await check("a group", await see("Failure and payload"))
    await page.getByRole("link", { name: runId, exact: true }).click()
    await check("a run", await see("Timeline"))
  }

  test("shows users' text as text, and fits a phone however long that is", async (context) => {
    const { operations, page, run } = context
    const text = `<img src=x onerror=alert(1)></script>&amp;#?/${"W".repeat(90)}`
    await run(Effect.all([trouble(text), operations.perform({ _tag: "PauseTask", task: text }, { by: text })]))
    await everyView(context, text, async (view) => {
      expect([
        view,
        (await page.locator("main").textContent()).includes("<img src=x onerror=alert(1)>"),
        await page.locator("img").count(),
        await page.evaluate(() => document.documentElement.scrollWidth)
      ]).toEqual([view, true, 0, 360])
    })
  }, { width: 360 })

  test("has no action when it is read-only", async (context) => {
    await context.run(trouble("plain"))
    await everyView(context, "plain", async (view) => {
      await context.see("Read-only")
      expect([view, await context.page.locator("main button").allTextContents()]).toEqual([view, []])
    })
  }, { readOnly: true })
})
