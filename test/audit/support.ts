import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Audit } from "effect-resilience/audit"
import { execFile } from "node:child_process"
import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { temporaryDirectory } from "../store/support.js"
import { cliCommand } from "../support/processes.js"

export const project = (files) =>
  Effect.tap(temporaryDirectory, (cwd) => {
    for (const [file, text] of Object.entries(files)) {
      mkdirSync(dirname(join(cwd, file)), { recursive: true })
      writeFileSync(join(cwd, file), text)
    }
  })

export const audit = (files, options = {}) =>
  Effect.scoped(Effect.flatMap(project(files), (cwd) => Audit.run(["."], { cwd, ...options })))

export const places = ({ findings }, rule) =>
  findings.filter((finding) => finding.rule === rule).map(({ file, line }) => `${file}:${line}`)

/**
 * Audits sources whose lines end in marks such as `<- call no-timeout`. Each of the `watched` marks must be reported on
 * exactly the lines that carry it.
 */
export const marked = (watched) => (title, files, verify = () => {}) =>
  it.effect(title, () => {
    const expected = Object.entries(files).flatMap(([file, text]) =>
      text.split("\n").flatMap((line, index) =>
        line.split(" <- ")[1]?.split(" ").map((mark) => `${file}:${index + 1} ${mark}`) ?? []
      )
    )
    const sources = Object.fromEntries(Object.entries(files).map(([file, text]) => [file, text.replace(/ <- .*/g, "")]))
    return Effect.map(audit(sources), (report) => {
      const found = [...report.calls.map((call) => ({ ...call, rule: "call" })), ...report.findings]
        .filter(({ rule }) => watched.includes(rule))
        .map(({ file, line, rule }) => `${file}:${line} ${rule}`)
      expect([report.skipped, found.toSorted()]).toEqual([[], expected.toSorted()])
      verify(report)
    })
  })

/** One mode of the matrix, for each call in order. */
export const column = ({ calls }, mode) =>
  calls.map(({ matrix: { [mode]: { ends, result } } }) => ends && ends !== "process" ? `${result} (${ends})` : result)

/** Runs the command line without blocking the test's worker, which has to answer its runner meanwhile. */
export const cli = (args, options = {}) =>
  new Promise((resolve) =>
    execFile(
      process.execPath,
      [...cliCommand, ...args],
      options,
      (error, stdout, stderr) => resolve({ status: error?.code ?? 0, stdout, stderr })
    )
  )
