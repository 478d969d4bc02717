/**
 * An `HttpClient` that plays a script in the dialect of the path that it is called on, and records each request. It has
 * no socket, timer or promise of its own, so a scenario under `TestClock` runs the same every time.
 */
import * as HttpClient from "@effect/platform/HttpClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as check from "../util/check.js"
import type { Replies } from "./internal/answer.js"
import { makeClient } from "./internal/client.js"
import { play } from "./internal/play.js"
import { director, type Recorded, type Script, Tape } from "./internal/script.js"

export type { Replies } from "./internal/answer.js"
export type { Recorded, Script } from "./internal/script.js"
export type { Request } from "./request.js"

/**
 * Settings beside the script.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** What good replies say. */
  readonly reply?: Replies | undefined
  /** Whether a request that the real vendor would refuse gets its 400. Default: true. */
  readonly strict?: boolean | undefined
}

/**
 * A client and what it has been sent.
 *
 * @since 0.1.0
 * @category models
 */
export interface Service {
  readonly client: HttpClient.HttpClient
  /** The last 100,000 requests, oldest first. */
  readonly requests: Effect.Effect<ReadonlyArray<Recorded>>
}

/**
 * The scripted client as a service.
 *
 * @since 0.1.0
 * @category services
 */
export class ScriptedClient extends Context.Tag("effect-resilience/ScriptedClient")<ScriptedClient, Service>() {}

/**
 * Makes a client at the start of its script.
 *
 * @since 0.1.0
 * @category constructors
 */
export const make = (script: Script, options: Options = {}): Effect.Effect<Service> =>
  Effect.sync(() => {
    check.known("ScriptedClient", options, ["reply", "strict"])
    const next = director(script)
    const tape = new Tape()
    const client = makeClient((request, progress) => {
      const fault = next(request)
      return [
        play(fault, request, { progress, replies: options.reply, strict: options.strict }),
        tape.add(request, fault)
      ]
    })
    return { client, requests: Effect.sync(() => tape.read()) }
  })

/**
 * Provides the client, and the service behind `requests`.
 *
 * @example
 * LlmLive.pipe(Layer.provideMerge(ScriptedClient.layer([Fault.status(503), Fault.reply("Hello")])))
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = (script: Script, options?: Options): Layer.Layer<HttpClient.HttpClient | ScriptedClient> =>
  Layer.effectContext(Effect.map(
    make(script, options),
    (service) => Context.make(ScriptedClient, service).pipe(Context.add(HttpClient.HttpClient, service.client))
  ))

/**
 * The requests so far, oldest first.
 *
 * @since 0.1.0
 * @category accessors
 */
export const requests: Effect.Effect<ReadonlyArray<Recorded>, never, ScriptedClient> = Effect.flatMap(
  ScriptedClient,
  (service) => service.requests
)
