import { HttpClient } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Llm } from "effect-resilience"
import { Probe } from "effect-resilience/audit"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { temporaryDirectory } from "../store/support.js"
import { ask, groq } from "../support/chain.js"
import { program } from "../support/processes.js"
import { eventually } from "../support/sockets.js"

import { cli } from "./support.js"

const byMode = (results) => Object.fromEntries(results.map(({ mode, verdicts }) => [mode, verdicts.join(", ")]))
const env = { OPENAI_BASE_URL: "/v1" }

describe("the probe", () => {
  it("shows the OpenAI SDK retrying an exhausted quota and accepting a cut stream", async () => {
    const { status, stderr, stdout } = await cli([
      "probe",
      "--env",
      "OPENAI_BASE_URL",
      "--only",
      "quota,cut,retry-after",
      "--json",
      "--",
      process.execPath,
      program("sdk.ts"),
      "--help"
    ])
    expect(byMode(JSON.parse(stdout).results)).toEqual({
      "healthy": "succeeded",
      "retry-after": "recovered",
      "quota": "crashed, retried a permanent error",
      "cut": "exited 0 on garbage"
    })
    expect([status, stderr.includes("[4/4] cut")]).toEqual([1, true])
  })

  it("shows our own example clean", async () => {
    const { status, stdout } = await cli([
      "probe",
      "--env",
      "OPENAI_BASE_URL",
      "--",
      process.execPath,
      program("../../../examples/probed.ts")
    ], { env: { ...process.env, OPENAI_API_KEY: "k" } })
    expect([status, stdout.trim().split("\n").at(-1)], stdout).toEqual([0, "Clean in 15 failure modes."])
  }, 300_000)

  it.scopedLive("ends a program that hangs, and its children", () =>
    Effect.gen(function*() {
      const file = join(yield* temporaryDirectory, "pid")
      const script =
        `const { pid } = require("child_process").spawn(process.execPath, ["-e", "setInterval(() => {}, 99)"], { stdio: "inherit" })
        require("fs").writeFileSync(process.argv[1], String(pid)); fetch(process.env.OPENAI_BASE_URL).then(() => process.exit())`
      expect(
        byMode(
          yield* Probe.command([process.execPath, "-e", script, file], { env, modes: ["silence"], limit: "5 seconds" })
        ).silence
      ).toBe("hung")
      const isGone = Effect.try(() =>
        process.kill(Number(readFileSync(file, "utf8")), 0) &&
        readFileSync(`/proc/${readFileSync(file, "utf8")}/stat`, "utf8").includes(") Z")
      )
      yield* eventually(Effect.orElseSucceed(isGone, () => true))
    }))

  it.live("says so when the program never calls, or cannot be run", () =>
    Effect.gen(function*() {
      expect((yield* Effect.flip(Probe.command([process.execPath, "-e", ""], { env }))).message).toContain(
        "sent no request"
      )
      expect((yield* Effect.flip(Probe.command(["no-such-program"], { env }))).message).toContain(
        "Cannot run no-such-program"
      )
    }))

  it.effect("judges an effect in virtual time", () =>
    Effect.gen(function*() {
      expect((yield* Probe.effect(Effect.provide(ask, Llm.fallback([groq()])))).filter(({ clean }) => !clean)).toEqual(
        []
      )
      const naive = Effect.flatMap(
        HttpClient.HttpClient,
        (client) => Effect.eventually(HttpClient.filterStatusOk(client).get("https://x.test"))
      ).pipe(Effect.flatMap(({ json }) => Effect.orDie(json)))
      expect(byMode(yield* Probe.effect(naive))).toMatchObject({
        "retry-after": "recovered, ignored Retry-After",
        "outage": "hung, stormed",
        "silence": "hung",
        "not-json": "crashed",
        "empty-object": "exited 0 on garbage"
      })
    }))
})
