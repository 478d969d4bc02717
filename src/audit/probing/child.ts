/** Runs a program once, within a time limit, and leaves none of its processes behind. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { type ChildProcess, spawn, spawnSync } from "node:child_process"
import { stripVTControlCharacters } from "node:util"
import { mask } from "../formats/mask.js"
import type { Observed } from "./verdicts.js"

const keptChars = 16 * 1024

/** What runtimes print for an error that nothing caught. */
const uncaught =
  /^Traceback \(most recent call last\)|^Node\.js v\d|^panic: |panicked at |^Exception in thread |^Unhandled exception|^error: Uncaught|PHP Fatal error|^\tfrom .+:\d+:in /m

const endAll = ({ pid }: ChildProcess): void => {
  if (pid === undefined) return
  if (process.platform === "win32") return void spawnSync("taskkill", ["/pid", String(pid), "/t", "/f"])
  try {
    process.kill(-pid, "SIGKILL")
  } catch {
    // Its whole group has ended already.
  }
}

export const runChild = (
  [command, ...args]: readonly [string, ...Array<string>],
  env: Readonly<Record<string, string>>,
  limitMillis: number
): Effect.Effect<Pick<Observed, "ending" | "lastOutput">, { readonly message: string }> =>
  Effect.acquireUseRelease(
    // In a process group of its own, so that its children can be ended with it.
    Effect.sync(() =>
      spawn(command, args, {
        env: { ...process.env, ...env },
        stdio: ["ignore", "pipe", "pipe"],
        detached: process.platform !== "win32"
      })
    ),
    (child) => {
      let output = ""
      const lastOutput = (): string => {
        const lines = stripVTControlCharacters(output).split("\n").filter((line) => line.trim() !== "")
        return mask(lines.findLast((line) => /^[\w.]*(?:Error|Exception)\b/.test(line)) ?? lines.at(-1) ?? "").slice(
          0,
          120
        )
      }
      return Effect.async<Observed["ending"], { readonly message: string }>((resume) => {
        for (const stream of [child.stdout, child.stderr]) {
          stream.setEncoding("utf8").on("data", (text: string) => output = (output + text).slice(-keptChars))
        }
        child.once("error", (error) => resume(Effect.fail({ message: `Cannot run ${command}: ${error.message}` })))
        // What it left running would hold its pipes open.
        child.once("exit", () => endAll(child))
        child.once("close", (code) =>
          resume(Effect.succeed(
            code === 0
              ? "success"
              : code === null || uncaught.test(stripVTControlCharacters(output))
              ? "crash"
              : "failure"
          )))
      }).pipe(
        Effect.timeoutOption(limitMillis),
        Effect.map((ending) => ({
          ending: Option.getOrElse(ending, () => "timeout" as const),
          lastOutput: lastOutput()
        }))
      )
    },
    (child) =>
      Effect.sync(() => {
        if (child.exitCode === null && child.signalCode === null) endAll(child)
        child.stdout.destroy()
        child.stderr.destroy()
      })
  )
