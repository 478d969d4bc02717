/** Classifies an error that may come from any API, where a model provider's words and statuses can mean other things. */
import { at, isObject, text } from "../util/read.js"
import { isModelPath } from "../wire/modelCall.js"
import type { Options } from "./describe.js"
import type { Failure } from "./Failure.js"
import type { Rule } from "./internal/match.js"
import { chainOf, classifyThrown } from "./internal/thrown.js"

const modelSdk = /^AI_|OpenAI|Anthropic|Groq|Mistral|Cohere|Bedrock|Gemini|Google|LangChain/

/** A minifier renames the classes of the vendors' SDKs, but their errors keep these two fields. */
const isFromModelSdk = (link: unknown): boolean => {
  if (!isObject(link)) return false
  if ("requestID" in link && "error" in link) return true
  for (let type: unknown = link; isObject(type); type = Object.getPrototypeOf(type)) {
    if (modelSdk.test(`${text(type.name)} ${type.constructor?.name}`)) return true
  }
  return false
}

const urlOf = (link: unknown): string | undefined =>
  text(at(link, "request", "url") ?? at(link, "config", "url") ?? at(link, "response", "url") ?? at(link, "url"))

/** What providers call the thing that ran out. A payment API speaks of cards, funds and balances. */
const allowance = /quota|credit(?![ _]card)|billing|spend|usage|token|model|payment required|\b402\b/i

const namesAllowance: Rule = {
  reason: "QuotaExhausted",
  when: ({ codes, text }) => (codes.length === 0 && text === "") || allowance.test(`${codes.join(" ")} ${text}`)
}

const apiOf = (links: ReadonlyArray<unknown>): Options["api"] => {
  if (links.some(isFromModelSdk)) return "model"
  const url = links.map(urlOf).find(Boolean)
  return url === undefined ? undefined : isModelPath(url.replace(/[?#].*/s, "")) ? "model" : "other"
}

/**
 * Uses the models' rules unless the error shows another API's URL. `QuotaExhausted` holds back every caller, so an
 * error of unknown origin gets it only if its own words agree.
 */
export const classifyFromAnyApi = (thrown: unknown, options: Options): Failure => {
  let api: Options["api"]
  try {
    api = apiOf(chainOf(thrown))
  } catch {
    // The classifier reports a value whose getters throw.
  }
  const failure = classifyThrown(thrown, { ...options, api })
  if (api !== undefined || failure.reason !== "QuotaExhausted") return failure
  // Another API's rules never say QuotaExhausted, so this one alone decides.
  const second = classifyThrown(thrown, { ...options, api: "other", rules: [namesAllowance] })
  return second.reason === "QuotaExhausted" ? failure : second
}
