/** Serves the console on loopback: one page that holds no data, and the requests that it makes with the token. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import type { Scope } from "effect/Scope"
import { createHash, randomBytes, timingSafeEqual } from "node:crypto"
import { readFile } from "node:fs/promises"
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { text } from "node:stream/consumers"
import { Operations } from "../recovery/Operations.js"
import * as check from "../util/check.js"
import { parseJson } from "../util/json.js"
import { at } from "../util/read.js"
import * as Api from "./api.js"

export interface Options extends Api.Session {
  /** 0 takes any free one. */
  readonly port: number
  /** Default: a random one. */
  readonly token?: string | undefined
}

type Failure = { readonly message: string }

/** This path is right from `src` as well as from `dist`. */
const pageFile = new URL("../../dist/console/page.html", import.meta.url)

/** Room for a step's largest result. */
const maxBodyBytes = 16 * 1024 * 1024

const sha256 = (value: string): Buffer => createHash("sha256").update(value).digest()

/** The page may run its own script and style, ask its own server, and do nothing else. */
const policyOf = (page: string): string => {
  const hashOf = (tag: string) =>
    `'sha256-${sha256(new RegExp(`<${tag}>(.*)</${tag}>`, "s").exec(page)![1]!).toString("base64")}'`
  return `default-src 'none'; script-src ${hashOf("script")}; style-src ${hashOf("style")}; connect-src 'self'; ` +
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
}

const refuse = (status: number, message: string): Effect.Effect<never, Api.Refusal> => Effect.fail({ status, message })

/** Any port passes, so that the console works through a tunnel. A name that merely resolves to loopback does not. */
const isOwnOrigin = ({ headers: { host = "", origin } }: IncomingMessage): boolean =>
  /^(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?$/i.test(host) && (origin === undefined || origin === `http://${host}`)

const readJson = (request: IncomingMessage): Effect.Effect<unknown, Api.Refusal> =>
  Effect.gen(function*() {
    if (!/^application\/json\b/i.test(request.headers["content-type"] ?? "")) return yield* refuse(415, "Send JSON.")
    if (!(Number(request.headers["content-length"]) <= maxBodyBytes)) {
      return yield* refuse(413, `The request must state its length, which is ${maxBodyBytes} bytes at most.`)
    }
    const body = yield* Effect.tryPromise({
      try: () => text(request),
      catch: () => ({ status: 400, message: "The request was cut short." })
    })
    return yield* Either.match(parseJson(body), {
      onLeft: (problem) => refuse(400, `The request ${problem}.`),
      onRight: Effect.succeed
    })
  })

const refusalOf = (cause: Cause.Cause<Api.Refusal | Failure>): Effect.Effect<Api.Refusal> => {
  const failure = Option.getOrUndefined(Cause.failureOption(cause))
  if (failure !== undefined) {
    return Effect.succeed({ status: "status" in failure ? failure.status : 503, message: failure.message })
  }
  const defect = Cause.squash(cause)
  return at(defect, "name") === "RangeError"
    ? Effect.succeed({ status: 400, message: String(at(defect, "message")) })
    : Effect.as(Effect.logError("The console failed on a request.", cause), {
      status: 500,
      message: "The console failed. Its log says why."
    })
}

const listen = (server: Server, port: number): Effect.Effect<number, Failure, Scope> =>
  Effect.acquireRelease(
    Effect.async<number, Failure>((resume) => {
      server.once(
        "error",
        (error) =>
          resume(Effect.fail({ message: `Cannot listen on port ${port}: ${error.message}. Give another --port.` }))
      )
      server.listen(port, "127.0.0.1", () => resume(Effect.succeed((server.address() as AddressInfo).port)))
    }),
    () => Effect.sync(() => server.close().closeAllConnections())
  )

/** Yields the address to open, which holds the token. */
export const serve = (options: Options): Effect.Effect<string, Failure, Operations | Scope> =>
  Effect.gen(function*() {
    const { port, token = randomBytes(24).toString("base64url"), ...session } = options
    if (!/^[!-~]{16,200}$/.test(token)) {
      throw new RangeError("The token must be 16 to 200 characters of ASCII, with no space")
    }
    const page = yield* Effect.tryPromise({
      try: () => readFile(pageFile, "utf8"),
      catch: () => ({ message: "The console's page is missing. Run: npm run build" })
    })
    const operations = yield* Operations
    const [queries, perform] = [Api.queries(operations, session), Api.perform(operations, session)]
    const isToken = (given: string | null | undefined): boolean => timingSafeEqual(sha256(given ?? ""), sha256(token))
    const headers = {
      "cache-control": "no-store",
      "content-security-policy": policyOf(page),
      "cross-origin-opener-policy": "same-origin",
      "cross-origin-resource-policy": "same-origin",
      "referrer-policy": "same-origin",
      "x-content-type-options": "nosniff"
    }

    const answer = (request: IncomingMessage, path: string, query: URLSearchParams): Api.Answer => {
      if (!isOwnOrigin(request)) return refuse(403, "The console answers only its own page, at 127.0.0.1 or localhost.")
      if (!isToken(/^Bearer (.*)$/.exec(request.headers.authorization ?? "")?.[1])) {
        return refuse(401, "The token is missing or wrong.")
      }
      if (request.method === "POST" && path === "/api/perform") {
        return session.readOnly
          ? refuse(403, "This console is read-only.")
          : Effect.flatMap(readJson(request), perform)
      }
      const read = request.method === "GET" && path.startsWith("/api/")
        ? queries.get(path.slice("/api/".length))
        : undefined
      return read?.(Object.fromEntries(query)) ?? refuse(404, "There is no such request.")
    }

    const respond = (request: IncomingMessage, response: ServerResponse): Effect.Effect<unknown> => {
      const send = (status: number, type: string, body: string) =>
        Effect.sync(() =>
          response.writeHead(status, { ...headers, "content-type": `${type}; charset=utf-8` }).end(body)
        )
      const [, path = "", search] = /^([^?]*)(.*)$/s.exec(request.url ?? "") ?? []
      const query = new URLSearchParams(search)
      // Without the token in its address, the page uses the one that it has kept, or asks for it.
      if (request.method === "GET" && path === "/" && isOwnOrigin(request)) {
        return send(isToken(query.get("token")) ? 200 : 401, "text/html", page)
      }
      return Effect.matchCauseEffect(Effect.suspend(() => answer(request, path, query)), {
        onSuccess: (value) => send(200, "application/json", JSON.stringify(value)),
        onFailure: (cause) =>
          Effect.flatMap(
            refusalOf(cause),
            ({ message, status }) => send(status, "application/json", JSON.stringify({ message }))
          )
      })
    }

    const run = yield* FiberSet.makeRuntime<never>()
    const server = createServer((request, response) => void run(respond(request, response)))
    const bound = yield* listen(server, check.between("--port", port, 0, 65_535))
    return `http://127.0.0.1:${bound}/?token=${encodeURIComponent(token)}`
  })
