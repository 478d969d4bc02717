/** Runs a service for the probe: starts it, waits until it is ready, sends it a request, and sees how it is afterwards. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as FaultServer from "../../chaos/FaultServer.js"
import * as check from "../../util/check.js"
import { roughly } from "../../util/words.js"
import { type Child, startChild } from "./child.js"
import { accepts, freePort, listeningPorts } from "./ports.js"
import { withoutVolatile } from "./requests.js"
import type { Runner } from "./session.js"
import { lastWords, type Observed } from "./verdicts.js"

export interface Service {
  readonly argv: readonly [string, ...Array<string>]
  /** The variables that point at the fault server, given its URL. */
  readonly env: (url: string) => Record<string, string>
  readonly request: string
  readonly body: string | undefined
  readonly headers: Readonly<Record<string, string>> | undefined
  readonly ready: string | undefined
  readonly fallback: string | undefined
  readonly limitMillis: number
}

interface Reply {
  readonly status: number
  readonly text: string
}

const maxReplyChars = 64 * 1024

/** A failure that comes just after the reply, such as a rejected promise, has this long to show. */
const settling = "150 millis"

/** `origin` is set if the request names its own port. */
const parseRequest = (
  { body, headers, request }: Service
): { readonly origin: string | undefined; readonly path: string; readonly init: RequestInit } => {
  const [, written, origin, path = "/"] =
    /^\s*(?:([A-Za-z]+)\s+)?(?=\S)(http:\/\/(?:localhost|127\.0\.0\.1|\[::1\])(?::\d{1,5})?)?(\/\S*)?\s*$/.exec(
      request
    ) ??
      check.reject("request", `a path such as "GET /price", or a URL on localhost`, request)
  const method = written?.toUpperCase() ?? (body === undefined ? "GET" : "POST")
  const init = { method, redirect: "manual" as const, body: body ?? null, headers: new Headers() }
  try {
    init.headers = new Headers(headers)
    if (/^\s*[[{]/.test(body ?? "") && !init.headers.has("content-type")) {
      init.headers.set("content-type", "application/json")
    }
    void new Request(`${origin ?? "http://localhost"}${path}`, init)
  } catch (error) {
    throw new RangeError(`The request cannot be sent: ${(error as Error).message}`)
  }
  return { origin, path, init }
}

/** None if the connection ends without a whole reply. */
const send = (url: string, init: RequestInit): Effect.Effect<Option.Option<Reply>> =>
  Effect.option(Effect.tryPromise(async (signal) => {
    const response = await fetch(url, { ...init, signal })
    let text = ""
    for await (const piece of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
      text = (text + piece).slice(-maxReplyChars)
    }
    return { status: response.status, text }
  }))

/** Tries until there is a value. */
const poll = <A>(attempt: Effect.Effect<Option.Option<A>>, everyMillis: number): Effect.Effect<A> =>
  Effect.flatMap(
    attempt,
    Option.match({
      onSome: Effect.succeed,
      onNone: () => Effect.delay(Effect.suspend(() => poll(attempt, everyMillis)), everyMillis)
    })
  )

/** The origins where a service may be listening. Outside Linux it has to use the port that it was given. */
const originsOf = ({ pid }: Child, offered: number): Array<string> => {
  const ports = process.platform === "linux" && pid !== undefined ? listeningPorts(pid) : [offered]
  return (ports.includes(offered) ? [offered] : ports).flatMap((
    port
  ) => [`http://127.0.0.1:${port}`, `http://[::1]:${port}`])
}

export const serviceRunner = (service: Service): Runner<never> => {
  const { argv, env, fallback, limitMillis, ready } = service
  const { init, origin, path } = parseRequest(service)
  if (ready !== undefined && !ready.startsWith("/")) check.reject("ready", `a path such as "/health"`, ready)
  /** What the service answers when healthy, if it answers the same each time. */
  let usualText: string | undefined

  const isReady = (candidate: string): Effect.Effect<boolean> =>
    ready === undefined
      ? accepts(candidate)
      : Effect.map(send(candidate + ready, { redirect: "manual" }), Option.exists(({ status }) => status < 300))

  const waitUntilReady = (child: Child, port: number): Effect.Effect<string, { readonly message: string }> =>
    poll(Effect.suspend(() => Effect.findFirst(origin ? [origin] : originsOf(child, port), isReady)), 50).pipe(
      Effect.raceFirst(
        Effect.flatMap(
          child.ended,
          () => Effect.fail({ message: `The service ended before it was ready: ${lastWords(child.output())}` })
        )
      ),
      Effect.timeoutFail({
        duration: limitMillis,
        onTimeout: () => ({
          message: `The service was not ready after ${roughly(limitMillis)}: ${
            ready === undefined
              ? `nothing listens on ${origin ?? "a port of its own"}`
              : `${ready} did not answer with a success`
          }. ${lastWords(child.output())}`.trim()
        })
      })
    )

  const isGood = ({ status, text }: Reply): boolean =>
    status < 400 &&
    (usualText === undefined
      ? fallback === undefined || !text.includes(fallback)
      : withoutVolatile(text) === usualText)

  const observe: Runner<never>["observe"] = ({ good, reply, script, usual }) =>
    Effect.scoped(Effect.gen(function*() {
      if (origin !== undefined && (yield* accepts(origin))) {
        return yield* Effect.fail({
          message: `Something listens on ${origin} already. Stop it, so that the probe can start the service there.`
        })
      }
      // The service starts, and later recovers, against a healthy dependency.
      let isArmed = false
      const server = yield* FaultServer.make((request) => isArmed ? script(request) : good(request), { reply })
      const port = yield* freePort
      const child = yield* startChild(argv, { ...origin === undefined && { PORT: String(port) }, ...env(server.url) })
      const url = (yield* waitUntilReady(child, port)) + path
      const ask = Effect.timeoutOption(send(url, init), limitMillis)

      const before = (yield* server.requests).length
      const start = yield* Clock.currentTimeMillis
      child.clearOutput()
      isArmed = true
      const outcome = yield* ask
      const millis = (yield* Clock.currentTimeMillis) - start
      yield* Effect.sleep(settling)
      isArmed = false
      const requests = (yield* server.requests).slice(before)
      const answer = Option.getOrUndefined(Option.flatten(outcome))
      const output = `${answer?.text ?? ""}\n${child.output()}`

      const recovery = usual === undefined
        ? Effect.map(ask, (second) => {
          const text = withoutVolatile(answer?.text ?? "")
          usualText = Option.exists(Option.flatten(second), (again) => withoutVolatile(again.text) === text)
            ? text
            : undefined
          return true
        })
        : Option.isNone(outcome)
        ? Effect.succeed(true)
        : Effect.map(
          Effect.timeoutOption(poll(Effect.map(send(url, init), Option.filter(isGood)), 250), limitMillis),
          Option.isSome
        )
      const state = yield* Effect.raceFirst(Effect.as(child.ended, "ended" as const), recovery)
      return {
        ending: state === "ended"
          ? "crash"
          : Option.isNone(outcome)
          ? "timeout"
          : answer === undefined
          ? "dropped"
          : answer.status < 400
          ? "success"
          : "failure",
        requests,
        millis,
        output: state === "ended" ? child.output() : output,
        service: { status: answer?.status, recovers: state !== false }
      } satisfies Observed
    }))

  return {
    observe,
    advice: ({ requests }) =>
      requests.length === 0
        ? "Check that it reads the variable that was named, and that this request makes it call out."
        : "It must answer with a status below 400 when its dependency works. Does it need a good reply for a route?"
  }
}
