/**
 * A loopback server that plays a script on real sockets. It stands in for a provider, or passes good requests on to
 * one, so it serves any client in any language.
 */
import * as HttpBody from "@effect/platform/HttpBody"
import * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import type { HttpMethod } from "@effect/platform/HttpMethod"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import * as Classify from "../failure/Classify.js"
import * as NodeTransport from "../http/NodeTransport.js"
import { urlOf } from "../llm/providers/connection.js"
import { interruptNow } from "../runtime/fiber.js"
import * as check from "../util/check.js"
import type { Fault } from "./Fault.js"
import { fromResponse } from "./internal/client.js"
import { play } from "./internal/play.js"
import { director, type Recorded, type Script, Tape } from "./internal/script.js"
import { hopByHop, readRequest, respond } from "./internal/socket.js"
import type { Source } from "./internal/source.js"
import { observe, type Request } from "./request.js"
import type * as ScriptedClient from "./ScriptedClient.js"

/**
 * Settings beside the script.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options extends ScriptedClient.Options {
  /** Default: any free one. */
  readonly port?: number | undefined
  /** Where good replies come from, in place of made-up ones. A request's path is added to it. */
  readonly upstream?: string | undefined
  /** Hears of each request, in place of the record that `requests` reads. */
  readonly onRequest?: ((request: Request, fault: Fault) => Effect.Effect<void>) | undefined
}

/**
 * A running server.
 *
 * @since 0.1.0
 * @category models
 */
export interface FaultServer {
  /** Such as `http://127.0.0.1:4010`, with no path. */
  readonly url: string
  /** The last 100,000 requests, oldest first. */
  readonly requests: Effect.Effect<ReadonlyArray<Recorded>>
}

/**
 * The port could not be used.
 *
 * @since 0.1.0
 * @category errors
 */
export class ListenError extends Data.TaggedError("ListenError")<{ readonly message: string }> {}

const maxRequestBytes = 32 * 1024 * 1024

const listen = (server: Server, port: number): Effect.Effect<string, ListenError, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.async<string, ListenError>((resume) => {
      server.once(
        "error",
        ({ message }) =>
          resume(Effect.fail(new ListenError({ message: `Could not listen on port ${port}: ${message}` })))
      )
      server.listen(
        { host: "127.0.0.1", port, backlog: 4096 },
        () => resume(Effect.succeed(`http://127.0.0.1:${(server.address() as AddressInfo).port}`))
      )
    }),
    () =>
      Effect.async<void>((resume) => {
        server.close(() => resume(Effect.void))
        server.closeAllConnections()
      })
  )

type Forward = (request: HttpClientRequest.HttpClientRequest, url: URL) => Effect.Effect<Source, unknown>

/** The caller sees only a reset, as if it were scripted. The error's own message would show the query. */
const warn = (error: unknown): Effect.Effect<void> => {
  const { code, reason } = Classify.error(error)
  return Effect.logWarning(`The upstream gave no response: ${code ?? reason}.`)
}

/** Only the path and query of a request are used, so no request can send the proxy to another host. */
const forwardTo = (upstream: string): Effect.Effect<Forward, never, Scope.Scope> =>
  Effect.map(Layer.build(NodeTransport.layer), (context) => {
    const client = HttpClient.withTracerDisabledWhen(Context.get(context, HttpClient.HttpClient), () => true)
    urlOf("upstream", upstream, "")
    return (request, { pathname, search }) => {
      const target = urlOf("upstream", upstream, pathname)
      target.search = [target.search, search].map((query) => query.slice(1)).filter(Boolean).join("&")
      // Faults cut into the body, so it must not be compressed.
      const plain = HttpClientRequest.setHeader(
        HttpClientRequest.setUrl(request, target.href),
        "accept-encoding",
        "identity"
      )
      return Effect.flatMap(Effect.tapError(client.execute(plain), warn), fromResponse)
    }
  })

/**
 * Starts a server, which stops with its scope. Its delays follow `Clock`, so use a live one.
 *
 * @since 0.1.0
 * @category constructors
 */
export const make = (script: Script, options: Options = {}): Effect.Effect<FaultServer, ListenError, Scope.Scope> =>
  Effect.gen(function*() {
    check.known("FaultServer", options, ["reply", "strict", "port", "upstream", "onRequest"])
    const next = director(script)
    const tape = new Tape()
    const forward = options.upstream === undefined ? undefined : yield* forwardTo(options.upstream)
    const fork = yield* FiberSet.makeRuntime<never>()

    const serve = (incoming: IncomingMessage, response: ServerResponse): Effect.Effect<void> =>
      Effect.gen(function*() {
        const bytes = yield* readRequest(incoming, maxRequestBytes)
        if (bytes === undefined) {
          return void response.writeHead(413, { connection: "close" }).end("A request may have 32 MiB at most.")
        }
        const { pathname, search } = new URL(incoming.url?.startsWith("/") ? url + incoming.url : url)
        const target = new URL(url + pathname + search)
        const request = HttpClientRequest.make(incoming.method as HttpMethod)(target.href, {
          headers: Object.fromEntries(Object.entries(incoming.headers).filter(([name]) => !hopByHop.test(name))),
          body: bytes.length === 0 ? undefined : HttpBody.uint8Array(bytes, incoming.headers["content-type"])
        } as HttpClientRequest.Options.NoUrl)
        const seen = observe(request, target, yield* Clock.currentTimeMillis)
        const fault = next(seen)
        if (options.onRequest === undefined) response.once("close", tape.add(seen, fault))
        else yield* options.onRequest(seen, fault)
        yield* respond(
          response,
          play(fault, seen, { replies: options.reply, strict: options.strict, upstream: forward?.(request, target) })
        )
      })

    const server = createServer(
      { requestTimeout: 0, keepAliveTimeout: 60_000, noDelay: true },
      (incoming, response) => {
        const fiber = fork(
          Effect.catchAllDefect(
            serve(incoming, response),
            (defect) => (response.destroy(), Effect.logError("The script threw", defect))
          )
        )
        response.once("close", () => interruptNow(fiber))
      }
    )
    const url: string = yield* listen(server, check.between("port", options.port ?? 0, 0, 65_535))
    return { url, requests: Effect.sync(() => tape.read()) }
  })
