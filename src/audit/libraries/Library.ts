/** What the audit knows of a client library. */
import type { Of } from "../syntax/tree.js"

/**
 * The Python exception classes that catch each of a library's failures, as alternatives in a pattern. A class of
 * Python's own is written `builtins.Name`, and one of another package in full.
 */
export interface Exceptions {
  /** The packages that the other names must come from. */
  readonly packages: string
  readonly connection: string
  readonly timeout: string
  readonly status: string
  /** What catches a body that is not JSON, beside `ValueError`. */
  readonly decode?: string
}

export interface Library {
  readonly stack: string
  /** The version whose source gave these defaults. Without one, they were not checked against source. */
  readonly version?: string
  readonly language: Of<"Module">["language"]
  /** Matches the path of a call that goes out, such as `axios.create().get`. */
  readonly calls: RegExp
  /** The call goes out only if it is given this named argument. */
  readonly onlyWith?: string
  readonly kind: "http" | "model" | "sdk"
  /** Its own deadline in seconds. No finding rests on one that is `unknown`. */
  readonly timeout: number | "none" | "unknown"
  /** The options that set a deadline, with dots between nested keys. In JavaScript they are in milliseconds. */
  readonly timeoutOptions: ReadonlyArray<string>
  /** Matches a statement anywhere in the project that sets a deadline for all of its calls. */
  readonly timeoutSetting?: RegExp
  readonly retries?: number
  readonly retryOptions?: ReadonlyArray<string>
  readonly throwsOnStatus: boolean
  /** It speaks another protocol, such as SMTP, so its calls have no HTTP method. */
  readonly notHttp?: boolean
  /** It returns its failures, so a call that nobody awaits rejects nothing. */
  readonly neverRejects?: boolean
  /** The call ends with the headers, and the body is read afterwards. */
  readonly streamsBody?: boolean
  /** The call only describes a request, which is sent when an Effect runs or an Observable is subscribed to. */
  readonly lazy?: "effect" | "observable"
  readonly exceptions?: Exceptions
  /** A call that only looks up what an earlier one made, and shares its faults. */
  readonly followUp?: RegExp
  readonly note?: string
}

export type Defaults = Partial<Omit<Library, "stack" | "language" | "calls">>

/** In a pattern for calls, `~` stands for any submodules, as in `slack_sdk~.WebClient`, and `.` and `()` for themselves. */
const compile = (pattern: string): RegExp =>
  new RegExp(
    `^(?:${pattern.replaceAll("()", "\\(\\)").replace(/\.(?![*+])/g, "\\.").replaceAll("~", "(?:[./][\\w-]+)*")})$`
  )

/** The HTTP verbs as methods. `client[verb]` counts too. */
export const verbs = "get|post|put|patch|delete|head|options|\\[\\]"

/** Methods that clients have for their own upkeep. */
const upkeep =
  "on|once|off|use|emit|close|aclose|destroy|bind|then|catch|finally|toString|toJSON|constructor|to_dict|dict|append|" +
  "(?:add|remove)(?:All)?(?:Event)?Listeners?|set(?:[A-Z_]\\w*)?(?:Key|Token|Credentials|Timeout|Headers?|key|token|option)s?|with[A-Z_]\\w*|__\\w+__"

/**
 * A pattern for every method of a client and of its resources, such as `Stripe().charges.create`. `steps` are methods
 * that return another part of the client with no request, and `local` are other methods that send none.
 */
export const methodsOf = (
  client: string,
  { local, steps }: { readonly steps?: string; readonly local?: string } = {}
): string =>
  `(?:${client})()(?:.\\w+|.\\[\\]${steps ? `|.(?:${steps})()` : ""})*.(?!(?:${
    [upkeep, steps, local].filter(Boolean).join("|")
  })$)\\w+`

/** The constructors of one language's entries. */
export const entriesFor = (
  language: Library["language"]
): Record<Library["kind"], (stack: string, calls: string, defaults?: Defaults) => Library> => {
  const entry = (kind: Library["kind"]) => (stack: string, calls: string, defaults: Defaults = {}): Library => ({
    stack: kind === "http" ? stack : `sdk:${stack}`,
    language,
    calls: compile(calls),
    kind,
    timeout: "unknown",
    timeoutOptions: language === "python"
      ? ["timeout"]
      : kind === "http"
      ? ["timeout", "signal"]
      : ["timeout", "signal", "abortSignal"],
    throwsOnStatus: true,
    ...defaults
  })
  return { http: entry("http"), model: entry("model"), sdk: entry("sdk") }
}

/** The calls of the clients that OpenAI, Anthropic and Groq generate with one tool, after the client's class. */
export const generatedCalls = "()(?:.(?:withOptions|with_options)())?(?:.\\w+){1,5}." +
  "(?:create|stream|parse|generate|edit|list|retrieve|update|delete|del|cancel|content|results|upload|" +
  "countTokens|count_tokens|runTools|\\w+AndPoll|\\w+_and_poll)"

export const generatedDefaults = (timeout: number, version: string): Defaults => ({
  version,
  timeout,
  retries: 2,
  retryOptions: ["maxRetries", "max_retries"]
})
