/** Which vendor a fake stands for, and how it signs its reasoning, so that it can tell its own from another's. */
import { shortDigest } from "../../util/digest.js"
import { at, list } from "../../util/read.js"
import { apiOf, type Request } from "../request.js"

export type Vendor = "openai" | "groq" | "gemini" | "mistral" | "deepseek"

export const modelOf = ({ body, url }: Request): string =>
  String(at(body, "model") ?? /\/models\/([^/:]+):/.exec(url)?.[1] ?? "scripted")

/** Many vendors serve Chat Completions. On loopback only the model's name tells them apart. */
export const vendorOf = (request: Request): Vendor =>
  apiOf(request) === "groq"
    ? "groq"
    : (["gemini", "mistral", "deepseek"] as const).find((name) =>
      `${request.host} ${modelOf(request)}`.includes(name)
    ) ??
      "openai"

/** A cache mark changes nothing that the model sees, and neither does the choice between a string and one block. */
const seen = (key: string, value: unknown): unknown =>
  key === "cache_control"
    ? undefined
    : Array.isArray(value) && value.length === 1 && at(value[0], "type") === "text"
    ? at(value[0], "text")
    : value

/** From 5.1 on, Claude signs its thinking over the system prompt, the tools and the `count` messages before it. */
export const claudeSignature = (body: unknown, count: number): string => {
  const model = String(at(body, "model") ?? "scripted")
  if (!/claude-\w+-5-[1-9]/.test(model)) return `signed-by-${model}`
  const before = [at(body, "system"), at(body, "tools"), list(at(body, "messages")).slice(0, count)]
  return `signed-by-${model}-${shortDigest([JSON.stringify(before, seen)])}`
}

export const encryptedBy = (model: string): string => `encrypted-by-${model}`

/** Gemini 3 wants a signature on the first call of each step of the turn in progress. */
export function* geminiAccepts(model: string, signature: unknown): Generator<{ readonly message: string }, void> {
  if (signature === undefined) {
    if (/gemini-[3-9]/.test(model)) {
      yield { message: "Function call is missing a thought_signature in functionCall parts." }
    }
  } else if (signature !== encryptedBy(model) && signature !== "skip_thought_signature_validator") {
    yield { message: "Corrupted thought signature." }
  }
}
