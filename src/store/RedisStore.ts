/**
 * A store in Redis, for processes on any number of machines. It is as durable as the server is set up to be.
 *
 * @since 0.1.0
 */
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import { processPresence } from "./internal/presence.js"
import { connect } from "./internal/redisLink.js"
import { namespaceOf } from "./internal/server.js"
import * as Store from "./Store.js"

/**
 * Where the records go.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** A `redis://` or `rediss://` URL. */
  readonly url: Redacted.Redacted
  /** What the keys start with. Default: `effect_resilience`. */
  readonly namespace?: string | undefined
}

/**
 * A space is a hash of its values and a sorted set of its keys. A value comes after a "+", so "" can mean none. A refusal
 * deletes a key that never exists, so that a replica fails with READONLY and does not refuse on stale data.
 */
const swapScript = `
local function held(hash, key)
  local value = redis.call("HGET", hash, key)
  return value and "+" .. value or ""
end
if held(KEYS[1], ARGV[1]) ~= ARGV[2] or (KEYS[3] and held(KEYS[3], ARGV[4]) ~= ARGV[5]) then
  redis.call("HDEL", KEYS[1], "")
  return 0
end
if ARGV[3] == "" then
  redis.call("HDEL", KEYS[1], ARGV[1])
  redis.call("ZREM", KEYS[2], ARGV[1])
else
  redis.call("HSET", KEYS[1], ARGV[1], string.sub(ARGV[3], 2))
  redis.call("ZADD", KEYS[2], 0, ARGV[1])
end
return 1`

const listScript = `
local entries = {}
for _, key in ipairs(redis.call("ZRANGEBYLEX", KEYS[2], "(" .. ARGV[1], "+", "LIMIT", 0, ARGV[2])) do
  entries[#entries + 1] = { key, redis.call("HGET", KEYS[1], key) or "" }
end
return entries`

const tagged = (value: string | undefined): string => value === undefined ? "" : `+${value}`

/**
 * Connects at start-up, and again whenever the connection is lost, silent or read-only.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = (options: Options): Layer.Layer<Store.Store, Store.StoreError> =>
  Store.layer(
    Effect.gen(function*() {
      const namespace = namespaceOf(options, ["url", "namespace"])
      if (!Redacted.isRedacted(options.url)) throw new RangeError("url must be a Redacted. Use `Redacted.make`.")
      const url = Redacted.value(options.url).trim()
      if (!/^rediss?:\/\//.test(url) || !URL.canParse(url)) {
        throw new RangeError("url must be a redis:// or rediss:// URL")
      }
      const run = yield* connect(url)
      yield* run(() => Promise.resolve())
      if (
        (yield* Effect.orElseSucceed(run((client) => client.info("persistence")), () => "")).includes("aof_enabled:0")
      ) {
        yield* Effect.logWarning(
          "Redis will lose checkpoints when it restarts. Set appendonly yes and appendfsync always."
        )
      }

      const keysOf = (space: string): [values: string, order: string] => [
        `{${namespace}}:values:${space}`,
        `{${namespace}}:keys:${space}`
      ]
      return Store.make({
        get: ({ key, space }) => Effect.map(run((client) => client.hGet(keysOf(space)[0], key)), Option.fromNullable),
        swap: ({ expected, guard, key, space, value }) =>
          Effect.map(
            run((client) =>
              client.eval(swapScript, {
                keys: [...keysOf(space), ...guard ? [keysOf(guard.space)[0]] : []],
                arguments: [key, tagged(expected), tagged(value), ...guard ? [guard.key, tagged(guard.value)] : []]
              })
            ),
            (swapped) => swapped === 1
          ),
        list: (space, { after = "", limit }) =>
          Effect.map(
            run((client) => client.eval(listScript, { keys: keysOf(space), arguments: [after, String(limit)] })),
            (entries) => (entries as Array<[string, string]>).map(([key, value]) => ({ space, key, value }))
          ),
        presence: yield* processPresence
      })
    })
  )
