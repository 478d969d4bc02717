import { Clock, Duration, Effect } from "effect"
import { mkdtempSync, rmSync } from "node:fs"
import { connect, createServer } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { listening } from "../support/sockets.js"

/** A directory that ends with the test. */
export const temporaryDirectory = Effect.acquireRelease(
  Effect.sync(() => mkdtempSync(join(tmpdir(), "effect-resilience-"))),
  (directory) => Effect.sync(() => rmSync(directory, { recursive: true, force: true }))
)

const live = Clock.make()
const began = Date.now()
const hastyNow = () => began + (Date.now() - began) * 5

/** Real time, five times as fast, so that a test need not sit through a store's timeouts. */
export const hasty = Object.assign(Object.create(live), {
  unsafeCurrentTimeMillis: hastyNow,
  unsafeCurrentTimeNanos: () => BigInt(hastyNow()) * 1_000_000n,
  currentTimeMillisUnsafe: hastyNow,
  monotonicTimeNanosUnsafe: () => BigInt(hastyNow()) * 1_000_000n,
  currentTimeMillis: Effect.sync(hastyNow),
  sleep: (duration) => live.sleep(Duration.millis(Duration.toMillis(duration) / 5))
})

/** A TCP proxy on loopback. `silence` makes the open connections swallow everything, while new ones work. */
export const proxy = (port) =>
  Effect.gen(function*() {
    const self = {
      target: port,
      pairs: [],
      silence: () => self.pairs.forEach(([a, b]) => (a.unpipe(b).resume(), b.unpipe(a).resume()))
    }
    const { port: own } = yield* listening(createServer((client) => {
      const server = connect(self.target, "127.0.0.1").on("error", () => client.destroy())
      client.on("close", () => server.destroy()).pipe(server).pipe(client)
      self.pairs.push([client, server])
    }))
    return Object.assign(self, { port: own })
  })
