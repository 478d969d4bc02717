/** Reads a provider's rejection, and proposes corrections. It knows vendors' wordings, and nothing of the request. */
import type { Failure } from "../../failure/Failure.js"
import type { Correction, Setting } from "./correction.js"

export interface Proposal {
  readonly correction: Correction
  /** Whether the rejection tells of the model, and so of later calls, or only of this request. */
  readonly lasts: boolean
}

export interface Diagnosis {
  /** The likeliest first. */
  readonly proposals: ReadonlyArray<Proposal>
  /** Whether it blames something that we added or translated, which another provider may well accept. */
  readonly isOurs: boolean
}

const unsupported =
  /support|unknown|unrecogni[sz]ed|unexpected|not permitted|not allowed|deprecated|unavailable|not available|cannot find field|extra/i

const names: Readonly<Record<Setting, RegExp>> = {
  maxTokens: /max_?(?:completion_|output_?|new_)?tokens|max tokens must|maximum tokens|output tokens/i,
  temperature: /temperature/i,
  topP: /\btop_?p\b/i,
  topK: /\btop_?k\b/i,
  seed: /seed\b/i,
  stop: /\bstop(?:[_ ]?sequences?)?\b/i
}

/** Fields that we add, or that only tune the answer. */
const dispensable =
  /\b(?:stream_options|include|store|prompt_cache_key|prompt_cache_retention|extra_content|reasoning_effort|presence_?penalty|frequency_?penalty)\b/gi

/** The numbers that stand alone in a text, the largest first. */
const numbersIn = (text: string): Array<number> =>
  [...text.matchAll(/(?<![\w.-]|code:? |status |HTTP )(\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?)(?![\w-])( \(exclusive)?/gi)]
    .map(([, digits, exclusive]) => Number(digits!.replaceAll(",", "")) - (exclusive ? 1 : 0))
    .toSorted((a, b) => b - a)

/** A smaller number in a message is not a model's output limit, unless the message calls it so. */
const leastOutputLimit = 256

const forGood = (correction: Correction): Proposal => ({ correction, lasts: true })
const forNow = (correction: Correction): Proposal => ({ correction, lasts: false })

const forLimit = (text: string): Array<Proposal> => {
  const cap = (most: number): Correction => ({ _tag: "Cap", setting: "maxTokens", most })
  const [, input, window] = /(\d+) \+ \d+ > (\d+)/.exec(text) ?? []
  if (window !== undefined) {
    const room = Number(window) - Number(input)
    return room < leastOutputLimit ? [] : [forNow(cap(room))]
  }
  // Such a limit depends on the prompt's length, and the message does not say what is left.
  if (/context length|input tokens|in the messages|`inputs`/i.test(text)) return []
  const stated = Number(/(?:at most|or equal to|<=|limit of) [`'"]?([1-9]\d+)(?![\w,.]\d|\w)/i.exec(text)?.[1])
  const caps = numbersIn(text).filter((most) => most >= leastOutputLimit || most === stated)
    .map((most) => forGood(cap(most)))
  return caps.length === 0 && unsupported.test(text) ? [forGood({ _tag: "OtherLimitName" })] : caps
}

const forSetting = (setting: Exclude<Setting, "maxTokens">, text: string): Array<Proposal> => {
  const omit: Correction = { _tag: "Omit", setting }
  if (setting === "temperature" && /range|between|less than|at most|maximum|<=|\.\./i.test(text)) {
    const caps = numbersIn(text).filter((most) => most >= 1 && most < 2)
    return [...caps.map((most) => forGood({ _tag: "Cap", setting, most })), forNow(omit)]
  }
  return [{ correction: omit, lasts: unsupported.test(text) || /\bonly\b/i.test(text) }]
}

/** A topic of rejections, and what may put it right. Several can match one message. */
type Topic = readonly [pattern: RegExp, propose: (text: string, schemaDigest: string) => ReadonlyArray<Proposal>]

const topics: ReadonlyArray<Topic> = [
  [
    /(?:missing|requires?|lacks?).{0,40}thought_?signature|thought.?signature.{0,20}(?:missing|required)/i,
    () => [forGood({ _tag: "SignCalls" })]
  ],
  [
    /missing.{0,20}reasoning_content|reasoning_content.{0,60}(?:missing|required|must be passed)/i,
    () => [forGood({ _tag: "ReasoningOnCalls" })]
  ],
  [/expected .?thinking|must start with a thinking block/i, () => [forNow({ _tag: "NoThinking" })]],
  [
    /signature|encrypted.content|thinking.{0,3} block|thinking_blocks|\brs_\w+|reasoning(?:_content|_details|_text|_opaque|['"`]| item)/i,
    (text) => [{ correction: { _tag: "NoPastReasoning" }, lasts: unsupported.test(text) }]
  ],
  [/tool_?choice|forced? tool|function calling mode/i, () => [forGood({ _tag: "ToolChoiceInWords" })]],
  [
    /response[_ ]?(?:format|schema|mime)|json[_ ]?schema|json mode|output_config|output[_ ]format|text\.format|structured output|grammar|schemas? (?:is|contains) too/i,
    (text, digest) => {
      const blamesSchema = !unsupported.test(text) ||
        /invalid|too |keyword|property|recursi|context=|pattern/i.test(text)
      // The schemas of tools are rejected in some of the same words.
      const blamesTool = /\btools?[.[]|for function|input_schema/i.test(text)
      return blamesTool ? [] : [forGood({ _tag: "SchemaInWords", ...blamesSchema && { digest } })]
    }
  ],
  [/cache_control|cachePoint|prompt caching/i, () => [forGood({ _tag: "NoCache" })]],
  [
    /role .?user.? after role .?tool|user.{0,30}(?:after|follow).{0,20}tool/i,
    () => [forGood({ _tag: "NoUserAfterTool" })]
  ],
  [
    /(?:system|developer).? (?:role|messages?|instructions?|prompts?)|role.{0,30}['"`]system|roles must alternate|only user and assistant/i,
    () => [forGood({ _tag: "NoSystemRole" })]
  ],
  [
    /temperature.{0,20}top_?p.{0,30}(?:both|together)|both.{0,20}temperature.{0,20}top_?p/i,
    () => [forGood({ _tag: "NoTopPBesideTemperature" })]
  ],
  [names.maxTokens, forLimit],
  ...(["temperature", "topP", "topK", "seed", "stop"] as const).map((setting): Topic => [
    names[setting],
    (text) => forSetting(setting, text)
  ]),
  [
    new RegExp(`(?=.*${dispensable.source})(?=.*(?:${unsupported.source}|invalid))`, "i"),
    (text) =>
      (text.match(dispensable) ?? []).map((field) => ({
        correction: { _tag: "OmitField", field },
        lasts: unsupported.test(text)
      }))
  ]
]

/** What we translate for each vendor, and have no correction for. */
const translated = new RegExp(
  [
    String.raw`\btools?[.[]|schema|function.?(?:declaration|name)|tool.?(?:call|use).?id|budget_tokens|thinking`,
    String.raw`prefill|content blocks|surrogate|(?:support|enable).{0,30}(?:tool|function|stream)`,
    String.raw`(?:tools?|function calling|stream\w*).{0,30}not (?:supported|enabled)|requires --jinja`,
    // A model that reads only text often refuses the list that a picture comes in, and not the picture.
    String
      .raw`multi.?modal|modalit|text.only|only.{0,20}\btext\b|unknown variant|\bcontent\b.{0,60}\b(?:str(?:ing)?|array|list|type)\b`,
    String.raw`expected (?:a )?string|not .{0,3}list.{0,3}\) to str|not a vlm`,
    String
      .raw`\b(?:image|vision|audio|file|document|pdf|media.?type|mime)|image_url|input_(?:file|audio)|content\[\d+\]\.type`
  ].join("|"),
  "i"
)

/** `schemaDigest` names the request's schema, so that a rejection of it is held against no other. */
export const diagnose = ({ code, message, param, reason, status }: Failure, schemaDigest: string): Diagnosis => {
  // The provider's own words follow our name for it and the status, and our advice follows them.
  const said = message.replace(/^.*?(?:\(HTTP [^)]*\)|invalid request):? ?/i, "").replace(/ Remove or correct ".*$/, "")
  const text = `${param ?? ""} ${code ?? ""} ${said}`
  if (reason === "ContextOverflow") {
    const isOurs = names.maxTokens.test(text)
    return { proposals: isOurs ? forLimit(text) : [], isOurs }
  }
  // The Responses API answers 404 for a reasoning item that it does not know.
  const isRejection = reason === "InvalidRequest" || (reason === "RequestTooLarge" && /grammar|schema/i.test(text)) ||
    (reason === "ModelNotFound" && status === 404 && /\brs_|that support/.test(text))
  if (!isRejection) return { proposals: [], isOurs: false }
  const matched = topics.filter(([pattern]) => pattern.test(text))
  return {
    proposals: matched.flatMap(([, propose]) => propose(text, schemaDigest)),
    isOurs: matched.length > 0 || translated.test(text)
  }
}
