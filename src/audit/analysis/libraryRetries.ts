/** Finds the retries that a library makes: a client's own, and those of decorators and helpers such as tenacity. */
import { contains, enclosing, memoize, moduleOf, nameOf, type Node, within, wordsOf } from "../syntax/tree.js"
import type { Frame } from "./CallGraph.js"
import { type Code, methodsOf, option, type Site, wrappersOf } from "./calls.js"
import type { Retry } from "./Retry.js"
import { type CallContext, largest } from "./values.js"

interface Wrapper {
  readonly pattern: RegExp
  /** The attempts that it makes when given no bound. */
  readonly usual: number
  readonly bounds: RegExp
  /** Undefined if it waits by default. */
  readonly waits?: RegExp
  readonly filters: RegExp
}

const wrappers: ReadonlyArray<Wrapper> = [
  {
    pattern: /^tenacity\.retry$/,
    usual: Infinity,
    bounds: /\bstop/,
    waits: /\bwait/,
    filters: /retry_if_(?!exception_type\b)|Timeout|Connect|RateLimit/
  },
  {
    pattern: /^retry(?:ing)?\.retry$/,
    usual: Infinity,
    bounds: /tries|stop_/,
    waits: /delay|wait_/,
    filters: /retry_on|Timeout|Connect|RateLimit/
  },
  {
    pattern: /^backoff\.on_exception$/,
    usual: Infinity,
    bounds: /max_(?:tries|time)/,
    filters: /giveup|Timeout|Connect|RateLimit/
  },
  {
    pattern: /^(?:p-retry|async-retry|promise-retry|exponential-backoff\.backOff)$/,
    usual: 11,
    bounds: /retries|numOfAttempts/,
    filters: /shouldRetry|onFailedAttempt|\bretry\b/
  },
  {
    pattern: /^rxjs(?:\/operators)?\.retry$/,
    usual: Infinity,
    bounds: /\d|count/,
    waits: /delay/,
    filters: /delay/
  },
  {
    pattern: /^effect[./]Effect\.retry$/,
    usual: Infinity,
    bounds: /times|recurs|upTo|Retry|[pP]olicy|[a-z]Schedule/,
    waits: /schedule|Schedule|[pP]olicy/,
    filters: /while|until|Retry|[pP]olicy|[a-z]Schedule/
  }
]

export const wrapperAround = (code: Code, { call }: Frame, frame: number): Array<Retry> =>
  [...wrappersOf(code, { call }, frame), ...enclosing(call, "Function")?.decorators ?? []].flatMap((at) => {
    const paths = code.values.paths(at.kind === "Call" ? at.callee : at)
    const wrapper = wrappers.find(({ pattern }) => paths.some((path) => pattern.test(path)))
    if (wrapper === undefined) return []
    const settings = at.kind === "Call"
      ? [
        ...at.args.filter((argument) => argument.kind !== "Function" && !contains(argument, call)),
        ...at.named ? [at.named] : []
      ]
      : []
    const words = settings.map(wordsOf).join(" ")
    const opaque = settings.some((setting) => setting.kind === "Name" && !/Error|Exception/.test(setting.name)) ||
      at.kind === "Call" && at.named?.keys.includes(undefined) === true
    const count =
      settings.flatMap((setting) => within(setting)).flatMap((part) =>
        part.kind === "Call" && /^(?:stop_after_attempt|recurs)$/.test(nameOf(part))
          ? [[nameOf(part), part.args[0]] as const]
          : part.kind === "Record"
          ? part.keys.map((key, index) => [key ?? "", part.values[index]] as const).filter(([key]) =>
            /tries$|times|Attempts|attempt_number/.test(key)
          )
          : []
      ).map(([key, value]) => (code.values.number(value) ?? NaN) + (/^(?:retries|times|recurs)$/.test(key) ? 1 : 0))[0]
    const waits = opaque || (wrapper.waits?.test(words) ?? true)
    return {
      shape: "wrapper",
      at,
      frame,
      attempts: opaque || wrapper.bounds.test(words) ? count || undefined : wrapper.usual,
      waits,
      sleeps: [],
      delaySeconds: waits ? undefined : 0,
      handlers: [],
      retriesAnyStatus: !opaque && !wrapper.filters.test(words),
      retriesTransport: true
    }
  })

/** The modules that add retries to a client of axios or requests. */
const modulesWithPlugIns = memoize(({ program, values }: Code): Set<Node> =>
  new Set(
    program.all("Call")
      .filter((call) =>
        values.paths(call.callee).some((path) => /^axios-retry$|^(?:urllib3|requests)\..*Retry$/.test(path))
      )
      .map(moduleOf)
  )
)

export const inLibrary = (code: Code, site: Site, context: CallContext): Array<Retry> => {
  const { call, library: { retries = 0, retryOptions = [], stack } } = site
  const given = option(code, site, context, retryOptions)
  const stated = given.length === 0
    ? retries
    : largest(
      given.flatMap((value) =>
        value.kind === "Definition"
          ? ["limit", "maxRetries", "retries", "max_attempts"].flatMap((key) => code.values.member(value, key))
          : [value]
      )
    )
  // `maxAttempts` counts the first request too.
  const count = stated && given.length > 0 && retryOptions.includes("maxAttempts") ? stated - 1 : stated
  const plugIn = stack === "effect-http"
    ? site.constructions.some(({ call }) => /\bretry(?:Transient)?\b/.test(wordsOf(call)))
    : (stack === "axios" || (stack === "requests" && site.constructions.length > 0)) &&
      modulesWithPlugIns(code).has(moduleOf(site.constructions[0]?.call ?? call))
  if (
    (count === 0 && !plugIn) ||
    ((plugIn || /^(?:got|ky|ofetch)$/.test(stack)) && methodsOf(code, site, context).includes("POST"))
  ) return []
  return [{
    shape: "library",
    at: call,
    frame: 0,
    attempts: count && !plugIn ? count + 1 : undefined,
    waits: true,
    sleeps: [],
    delaySeconds: undefined,
    handlers: [],
    retriesAnyStatus: false,
    retriesTransport: true
  }]
}
