/** Gathers what an error body says about itself, through any number of gateway wrappers. */
import * as Either from "effect/Either"
import { parseJson } from "../../util/json.js"
import { isObject, text } from "../../util/read.js"

/** Each list runs from the outermost wrapper to the innermost. */
export interface Report {
  readonly messages: Array<string>
  readonly codes: Array<string>
  readonly statuses: Array<number>
  /** Every other scalar, by its lower-case name without separators. The first of a name is kept. */
  readonly fields: Map<string, string>
}

const maxNodes = 512
const maxDepth = 12
const maxMessage = 4096
const maxEmbedded = 65_536

const names = (all: string): ReadonlySet<string> => new Set(all.split(" "))

const messageKeys = names(
  "message msg error errors detail details raw title description errormessage errormsg errordescription statusmsg " +
    "originalmessage cause body data"
)
// The most telling first.
const codeKeys = ["errorcode", "code", "reason", "errortype", "type", "status", "name", "quotaid", "quotalimit"]
const statusKeys = names("code status statuscode httpstatus httpcode rawstatuscode originalstatuscode")
/** These hold the prompt or the model's output, which must neither sway the verdict nor reach a message. */
const echoKeys = names(
  "failedgeneration input flaggedinput prompt messages request output content delta tools instructions choices " +
    "previouserrors received given got actual value payload requestbody params arguments query echo system contents"
)
const echoInText = /["'](?:failed_generation|input|flagged_input|messages)\\?["'] ?:|input_value=/

const plain = (key: string): string => key.slice(0, 64).toLowerCase().replace(/[_-]/g, "")

const isErrorStatus = (value: number): boolean => Number.isInteger(value) && value >= 400 && value <= 599

export const isHtml = (body: string): boolean => /^<[!?a-z]/i.test(body.trimStart())

/** The words of an HTML page, from its title on. */
const pageText = (html: string): string => {
  const kept: Array<string> = []
  let hidden = false
  for (const piece of html.slice(0, maxEmbedded).split("<")) {
    if (/^\/?(?:script|style|svg)\b/i.test(piece)) hidden = !piece.startsWith("/")
    const words = piece.slice(piece.indexOf(">") + 1).trim()
    if (!hidden && words !== "" && piece.includes(">") && !kept.slice(-3).includes(words)) kept.push(words)
  }
  return kept.join(" ")
}

const embeddedJson = (value: string): { readonly before: string; readonly json: unknown } | undefined => {
  const start = value.indexOf("{")
  if (start < 0 || value.length > maxEmbedded) return undefined
  const parsed = parseJson(value.slice(start, value.lastIndexOf("}") + 1))
  return Either.isRight(parsed) ? { before: value.slice(0, start), json: parsed.right } : undefined
}

/** Removes echoes of the request from a string as it came, and from the prose that is left of it. */
export interface Filters {
  readonly raw: (text: string) => string
  readonly prose: (text: string) => string
}

const same = (text: string): string => text

/** Whether an object is the request itself, under whatever key. */
const isRequest = (value: Readonly<Record<string, unknown>>): boolean =>
  "role" in value || ("model" in value && !("error" in value) && ("messages" in value || "input" in value))

/** Reads parsed JSON or plain text. The work is bounded, however large or deep the value is. */
export const read = (body: unknown, filters: Filters = { raw: same, prose: same }): Report => {
  const report: Report = { messages: [], codes: [], statuses: [], fields: new Map() }
  let nodes = 0

  const prose = (value: string): void => {
    const head = value.slice(0, maxMessage)
    const echo = head.search(echoInText)
    const message = filters.prose(echo < 0 ? head : head.slice(0, echo)).trim()
    if (/[\p{L}\d]/u.test(message) && !report.messages.includes(message)) report.messages.push(message)
    // Gateways quote the upstream error as a Python repr, or as JSON that they have cut short.
    for (
      const [, code] of message.matchAll(/["'](?:code|type|status|reason|quotaId)\\?["']: ?\\?["']([\w.-]{1,80})/g)
    ) {
      if (code !== undefined) report.codes.push(code)
    }
    const status = Number(
      /\b(?:error code|status(?:[ _]code)?|http(?: error)?)["']?[:=]? ?(\d{3})\b/i.exec(message)?.[1]
    )
    if (isErrorStatus(status)) report.statuses.push(status)
  }

  const sentence = (value: string, depth: number): void => {
    if (isHtml(value)) return prose(pageText(value))
    const embedded = embeddedJson(value)
    if (embedded === undefined || !/"(?:error|message|detail|code)"/i.test(value)) return prose(value)
    prose(embedded.before)
    // JSON that follows the word "prompt" or an opening quotation mark is the caller's own.
    if (!filters.prose(`${embedded.before.slice(-maxMessage)}{ }`).endsWith("{ }")) return
    visit(embedded.json, true, depth + 1)
  }

  const visit = (value: unknown, isMessage: boolean, depth: number): void => {
    if (depth > maxDepth || nodes++ > maxNodes) return
    if (typeof value === "string") return isMessage ? sentence(filters.raw(value), depth) : undefined
    if (Array.isArray(value)) return value.slice(0, 16).forEach((item) => visit(item, isMessage, depth + 1))
    if (!isObject(value) || (depth > 0 && isRequest(value))) return
    const entries = Object.keys(value).slice(0, 64).map((key) => [plain(key), value[key]] as const)
    for (const name of codeKeys) {
      const found = entries.find(([key]) => key === name)?.[1]
      const code = typeof found === "number" ? String(found) : text(found)
      if (code === undefined || code === "error" || /^\d{1,3}$/.test(code)) continue
      if (code.includes(" ") || code.length > 120) prose(filters.raw(code))
      else report.codes.push(code)
    }
    for (const [key, field] of entries) {
      if (echoKeys.has(key) || (typeof field !== "string" && typeof field !== "number")) continue
      if (statusKeys.has(key) && isErrorStatus(Number(field))) report.statuses.push(Number(field))
      if (!report.fields.has(key)) report.fields.set(key, String(field).slice(0, 256))
    }
    // A validation error of FastAPI names the field in `loc`.
    if (Array.isArray(value.loc) && value.loc.length === 2 && !report.fields.has("param")) {
      report.fields.set("param", text(value.loc[1]) ?? "")
    }
    for (const [key, field] of entries) if (!isObject(field) && messageKeys.has(key)) visit(field, true, depth + 1)
    for (const [key, field] of entries) {
      if (isObject(field) && !echoKeys.has(key)) visit(field, messageKeys.has(key), depth + 1)
    }
  }

  visit(body, true, 0)
  return report
}
