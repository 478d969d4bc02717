/** Starts a program, and leaves none of its processes behind. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { type ChildProcess, spawn, spawnSync } from "node:child_process"
import { stripVTControlCharacters } from "node:util"
import { witness } from "./python.js"

const keptChars = 64 * 1024

/** What other runtimes than Python print for an error that nothing caught. */
const uncaught =
  /^Node\.js v\d|^Bun v\d|^panic: |panicked at |^Exception in thread "|^Unhandled exception|^error: Uncaught|PHP Fatal error|^\tfrom .+:\d+:in /m

/** Whether the output ends with a Python traceback that no log line introduces. */
const endsInTraceback = (output: string): boolean => {
  const lines = output.trimEnd().split("\n")
  const start = lines.findLastIndex((line) => line.startsWith("Traceback (most recent call last)"))
  const before = lines[lines.findIndex((line) => line.startsWith("Traceback (most recent call last)")) - 1] ?? ""
  return start !== -1 && lines.slice(start + 1).filter((line) => /^\S/.test(line)).length <= 1 &&
    !/\b(?:ERROR|CRITICAL|WARNING)\b/.test(before)
}

const endAll = ({ pid }: ChildProcess): void => {
  if (pid === undefined) return
  if (process.platform === "win32") return void spawnSync("taskkill", ["/pid", String(pid), "/t", "/f"])
  try {
    process.kill(-pid, "SIGKILL")
  } catch {
    // Its whole group has ended already.
  }
}

export interface Child {
  /** Also the id of its process group. */
  readonly pid: number | undefined
  /** The end of what it has printed on both streams. */
  readonly output: () => string
  readonly clearOutput: () => void
  /** Waits for it to end. */
  readonly ended: Effect.Effect<"success" | "failure" | "crash", { readonly message: string }>
}

export const startChild = (
  [command, ...args]: readonly [string, ...Array<string>],
  env: Readonly<Record<string, string>>
): Effect.Effect<Child, never, Scope.Scope> =>
  Effect.gen(function*() {
    const python = yield* witness
    const closed = yield* Deferred.make<number | null, { readonly message: string }>()
    let printed = ""
    const { pid } = yield* Effect.acquireRelease(
      Effect.sync(() => {
        // In a process group of its own, so that its children can be ended with it.
        const child = spawn(command, args, {
          env: { ...process.env, ...python.env, ...env },
          stdio: ["ignore", "pipe", "pipe"],
          detached: process.platform !== "win32"
        })
        for (const stream of [child.stdout, child.stderr]) {
          stream.setEncoding("utf8").on("data", (text: string) => printed = (printed + text).slice(-keptChars))
        }
        child.once(
          "error",
          (error) => Effect.runSync(Deferred.fail(closed, { message: `Cannot run ${command}: ${error.message}` }))
        )
        // What it left running would hold its pipes open.
        child.once("exit", () => endAll(child))
        child.once("close", (code) => Effect.runSync(Deferred.succeed(closed, code)))
        return child
      }),
      (child) =>
        Effect.gen(function*() {
          if (child.exitCode === null && child.signalCode === null) endAll(child)
          child.stdout.destroy()
          child.stderr.destroy()
          // The next run may need the port that this one held.
          yield* Effect.ignore(Effect.timeout(Effect.interruptible(Deferred.await(closed)), "5 seconds"))
        })
    )
    const output = (): string => stripVTControlCharacters(printed)
    const hasCrashed = (): boolean => uncaught.test(output()) || (python.sawUncaught() ?? endsInTraceback(output()))
    return {
      pid,
      output,
      clearOutput: () => void (printed = ""),
      ended: Effect.map(
        Deferred.await(closed),
        (code) => code === 0 ? "success" : code === null || hasCrashed() ? "crash" : "failure"
      )
    }
  })
