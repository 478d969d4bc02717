/** What commands print. Text from outside never reaches the terminal with its control characters. */
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { json } from "../../audit/formats/text.js"
import { printable } from "../../util/printable.js"

export const print = (text: string): Effect.Effect<void> => Console.log(printable(text))

/** Goes to the standard error, so that `--json` stays whole. */
export const warn = (text: string): Effect.Effect<void> => Console.error(printable(text))

export const printJson = (value: unknown): Effect.Effect<void> => Console.log(json(value))

export const time = (millis: number): string => new Date(millis).toISOString().replace(/\.\d+/, "")

const maxCell = 72

export const oneLine = (value: string, maxLength: number): string => {
  const text = printable(value.replace(/\s+/g, " "))
  return text.length > maxLength ? `${text.slice(0, maxLength - 1)}…` : text
}

const cell = (value: string | number | undefined): string => oneLine(String(value ?? "-"), maxCell)

export const table = (
  header: ReadonlyArray<string>,
  rows: ReadonlyArray<ReadonlyArray<string | number | undefined>>
): string => {
  const lines = [header, ...rows].map((row) => row.map(cell))
  const widths = header.map((_, column) => lines.reduce((width, line) => Math.max(width, line[column]!.length), 0))
  return lines.map((line) => line.map((text, column) => text.padEnd(widths[column]!)).join("  ").trimEnd()).join("\n")
}

/** Exit code 1 is a gate that says no. */
export const refuse: Effect.Effect<void> = Effect.sync(() => void (process.exitCode = 1))

/** Exit code 2 is a command that could not do its job. */
export const explained = <R>(
  command: Effect.Effect<unknown, { readonly message: string }, R>
): Effect.Effect<void, never, R> =>
  command.pipe(
    Effect.catchSomeDefect((defect) => defect instanceof RangeError ? Option.some(Effect.fail(defect)) : Option.none()),
    Effect.catchAll(({ message }) => Effect.map(warn(message), () => process.exitCode = 2)),
    Effect.asVoid
  )
