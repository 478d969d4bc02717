/**
 * A streaming server for many tenants on one chain, with a health route. It runs against a provider on loopback, and
 * plays three clients: one that reads its answer, one whose quota is empty, and one that hangs up.
 */
import { HttpClient, HttpRouter, HttpServer, HttpServerRequest, HttpServerResponse } from "@effect/platform"
import { NodeHttpServer, NodeRuntime } from "@effect/platform-node"
import { Console, Effect, Layer, Redacted, Schedule, Stream } from "effect"
import { Llm, OpenAi } from "effect-resilience"
import { NodeTransport } from "effect-resilience/node"
import { Fault, FaultServer } from "effect-resilience/testing"
import { createServer } from "node:http"

/** A real server would take the tenant from its own authentication, and the key from a vault. */
const keys = new Map(["acme", "globex", "initech"].map((tenant) => [tenant, Redacted.make(`key-of-${tenant}`)]))
const tenant = Effect.map(HttpServerRequest.HttpServerRequest, ({ headers }) => headers["x-tenant"])

const event = (data: unknown): string => `data: ${JSON.stringify(data)}\n\n`

const chat = Effect.gen(function*() {
  const llm = yield* Llm.Llm
  // When the client hangs up, the server interrupts this stream, which closes the provider's socket.
  const events = llm.streamText({ prompt: "Say hello" }).pipe(
    Llm.withOptions({ tenant: yield* tenant, deadline: "1 minute" }),
    Stream.map((part) => part._tag === "Text" ? event({ text: part.text }) : ""),
    Stream.catchAll((failure) => Stream.succeed(event({ error: failure.reason })))
  )
  return HttpServerResponse.stream(Stream.encodeText(events), { contentType: "text/event-stream" })
})

const health = Effect.gen(function*() {
  const providers = yield* Llm.withOptions(Llm.health, { tenant: yield* tenant })
  const isUp = providers.some(({ state }) => state !== "Down")
  return yield* HttpServerResponse.json(providers, { status: isUp ? 200 : 503 })
})

const routes = HttpRouter.empty.pipe(HttpRouter.get("/chat", chat), HttpRouter.get("/health", health))

const program = Effect.gen(function*() {
  const provider = yield* FaultServer.make(({ headers: { authorization = "" } }) =>
    authorization.endsWith("globex")
      ? Fault.error("QuotaExhausted")
      : authorization.endsWith("initech")
      ? Fault.stall({ reply: "This answer never ends" })
      : Fault.reply("Hello!")
  )
  const chain = Llm.fallback([OpenAi.layer({
    model: "gpt-5",
    baseUrl: `${provider.url}/v1`,
    apiKey: ({ tenant = "" }) => Effect.fromNullable(keys.get(tenant))
  })])
  const server = yield* NodeHttpServer.make(createServer, { host: "127.0.0.1", port: 0 })
  yield* Layer.build(
    HttpServer.serve(routes).pipe(Layer.provide([chain, Layer.succeed(HttpServer.HttpServer, server)]))
  )

  const get = (path: string, tenant: string) =>
    HttpClient.get(HttpServer.formatAddress(server.address) + path, { headers: { "x-tenant": tenant } })
  for (const tenant of ["globex", "acme"]) {
    yield* Console.log(tenant, (yield* Effect.flatMap(get("/chat", tenant), ({ text }) => text)).trim())
    yield* Console.log(tenant, yield* Effect.flatMap(get("/health", tenant), ({ text }) => text))
  }

  yield* Effect.flatMap(get("/chat", "initech"), ({ stream }) => Stream.runHead(stream))
  yield* provider.requests.pipe(
    Effect.repeat({ schedule: Schedule.spaced("10 millis"), until: (requests) => requests.every(({ open }) => !open) }),
    Effect.timeout("20 seconds")
  )
  yield* Console.log("initech hung up, and the provider's socket is closed")
})

NodeRuntime.runMain(program.pipe(Effect.scoped, Effect.provide(NodeTransport.layer)))
