/** Names a kind of error, so that its occurrences can be counted together. */
import { at, text } from "../../util/read.js"
import { isFailure } from "../Failure.js"
import { scrub } from "../redact.js"

/** The message without what changes from one occurrence to the next. */
const template = (message: string): string =>
  scrub(message.slice(0, 2048))
    .replace(/\bhttps?:\/\/[^\s"']+/g, "<url>")
    .replace(/"[^"]{0,200}"|`[^`]{0,200}`|(?<!\w)'[^']{0,200}'/g, "<text>")
    .replace(/[\w.:@+-]+/g, (word) => /[\d@]/.test(word) ? "#" : word)
    .replace(/\s+/g, " ")
    .trim()

/** 64-bit FNV-1a. Fingerprints are stored, so the hash must not change with Effect's. */
const hash = (value: string): string =>
  new TextEncoder().encode(value)
    .reduce((state, byte) => BigInt.asUintN(64, (state ^ BigInt(byte)) * 0x100000001b3n), 0xcbf29ce484222325n)
    .toString(16)
    .padStart(16, "0")

export const fingerprintOf = (error: unknown, site: string | undefined): string => {
  const type = isFailure(error)
    ? [error._tag, error.reason, error.provider, error.status, error.code]
    : [text(at(error, "_tag")) ?? text(at(error, "name")) ?? typeof error, text(at(error, "code"))]
  return hash(JSON.stringify([type, template(text(error) ?? text(at(error, "message")) ?? ""), site ?? ""]))
}
