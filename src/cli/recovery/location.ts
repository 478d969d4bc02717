/** Opens the store that a command is pointed at, loading only the driver that it needs. */
import * as Options from "@effect/cli/Options"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { readdirSync, statSync } from "node:fs"
import { resolve } from "node:path"
import * as Operations from "../../recovery/Operations.js"
import * as FileStore from "../../store/FileStore.js"
import { Store, StoreError } from "../../store/Store.js"
import { explained, warn } from "../internal/output.js"

export const common = {
  store: Options.text("store").pipe(
    Options.withDescription("A directory, or a postgres:// or redis:// URL. Default: EFFECT_RESILIENCE_STORE."),
    Options.withFallbackConfig(Config.string("EFFECT_RESILIENCE_STORE"))
  ),
  namespace: Options.text("namespace").pipe(
    Options.withDescription("The namespace that the program gave a shared store."),
    Options.withDefault(undefined)
  ),
  json: Options.boolean("json").pipe(Options.withDescription("Print JSON."))
}

const unavailable = (message: string): StoreError => new StoreError({ reason: "Unavailable", message })

const load = <A>(packages: string, module: () => Promise<A>): Effect.Effect<A, StoreError> =>
  Effect.tryPromise({
    try: module,
    catch: () => unavailable(`This store needs a driver. Run: npm install ${packages}`)
  })

const isRedis = (location: string): boolean => /^rediss?:\/\//.test(location)
const isPostgres = (location: string): boolean => /^postgres(?:ql)?:\/\//.test(location)

const open = (
  location: string,
  namespace: string | undefined
): Effect.Effect<Layer.Layer<Store, StoreError>, StoreError> => {
  const url = Redacted.make(location)
  if (isRedis(location)) {
    return Effect.map(
      load("redis@6", () => import("../../store/RedisStore.js")),
      (RedisStore) => RedisStore.layer({ url, namespace })
    )
  }
  if (isPostgres(location)) {
    return Effect.map(
      load(
        "@effect/sql-pg@0.53",
        () => Promise.all([import("../../store/PostgresStore.js"), import("@effect/sql-pg/PgClient")])
      ),
      ([PostgresStore, PgClient]) =>
        Layer.provide(
          PostgresStore.layer({ namespace, create: false }),
          Layer.mapError(
            PgClient.layer({ url }),
            () => unavailable("Could not connect to PostgreSQL. Check the URL, and that the server is running.")
          )
        )
    )
  }
  // A mistyped path would otherwise pass for an empty store, and open a deploy gate.
  return statSync(location, { throwIfNoEntry: false })?.isDirectory()
    ? Effect.succeed(FileStore.layer(location))
    : Effect.fail(
      unavailable(
        `There is no store at ${
          location.includes("://") ? "that URL" : location
        }. Give the directory that the program uses, or a postgres:// or redis:// URL.`
      )
    )
}

export interface Location {
  readonly store: string
  readonly namespace: string | undefined
}

/** A URL's user, password and query may all hold secrets. */
export const describeStore = ({ namespace = "effect_resilience", store }: Location): string => {
  if (!isRedis(store) && !isPostgres(store)) return resolve(store)
  const { host = "", pathname = "", protocol = "" } = URL.canParse(store) ? new URL(store) : {}
  return `${protocol}//${host}${pathname} (${namespace})`
}

/** A store that has been used has a record in one of these. */
const spaces = ["meta", "runs", "letters", "budgets", "workers", "holds", "incidents", "history", "evidence"]

const hasRecords = Effect.flatMap(
  Store,
  (store) =>
    Effect.exists(
      spaces,
      (space) =>
        Effect.map(
          store.list(space, { limit: 16 }),
          (page) => page.some(({ value }) => /^\s*\{\s*"format"\s*:/.test(value))
        )
    )
)

const isForeign = (name: string): boolean =>
  !/^(?:\.tmp|\.lock|unfinished|outages|paused|inputs)$/.test(name) && !spaces.includes(name)

/** A `Gate` must not pass on a place that only looks like an empty store. */
type Use = "Gate" | "Other"

/** A table that is there was made by a program, and so was the folder in which a FileStore stages its writes. */
const requireStore = (location: Location, use: Use): Effect.Effect<void, StoreError, Store> =>
  Effect.gen(function*() {
    const { store } = location
    const isDirectory = !isRedis(store) && !isPostgres(store)
    const files = isDirectory ? readdirSync(store) : []
    if (isDirectory && location.namespace !== undefined) {
      const message = "--namespace is for PostgreSQL and Redis. A directory has none."
      yield* use === "Gate" ? unavailable(message) : warn(message)
    }
    if ((yield* hasRecords) || isPostgres(store) || files.includes(".tmp") && !files.some(isForeign)) return
    const message = `There is no store at ${describeStore(location)}: it holds no records of effect-resilience.`
    if (use === "Gate" || files.some(isForeign)) return yield* unavailable(`${message} Check --store and --namespace.`)
    yield* warn(`Nothing is stored at ${describeStore(location)} yet.`)
  })

export const withStore = (
  location: Location,
  command: Effect.Effect<unknown, { readonly message: string }, Store | Operations.Operations>,
  use: Use = "Other"
): Effect.Effect<void> =>
  explained(Effect.flatMap(
    open(location.store, location.namespace),
    (layer) =>
      Effect.provide(Effect.zipRight(requireStore(location, use), command), Layer.provideMerge(Operations.layer, layer))
  ))
