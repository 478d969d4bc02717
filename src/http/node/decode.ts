/** Decompresses a body that a server compressed without being asked. */
import * as Headers from "@effect/platform/Headers"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { streamFromPull } from "../../runtime/pull.js"
import { defaultMaxBodyBytes } from "../exchange.js"
import type { Head, Source } from "../response.js"

const decoders = new Map<string, "createGunzip" | "createInflate" | "createBrotliDecompress">([
  ["gzip", "createGunzip"],
  ["x-gzip", "createGunzip"],
  ["deflate", "createInflate"],
  ["br", "createBrotliDecompress"]
])

/**
 * The response as its reader should see it. Only what is pulled is decoded, so a reader's size limit also bounds
 * the memory that a small body can expand to. A caller who asked for an encoding gets the bytes as they came.
 */
export const decoded = (
  request: { readonly method: string; readonly headers: Readonly<Record<string, string>> },
  head: Head,
  source: Source
): [Head, Source] => {
  const encoding = head.headers["content-encoding"]?.trim().toLowerCase() ?? ""
  const decoder = decoders.get(encoding)
  const hasBody = request.method !== "HEAD" && head.status !== 204 && head.status !== 304 &&
    head.headers["content-length"] !== "0"
  if (decoder === undefined || !hasBody || request.headers["accept-encoding"]?.toLowerCase().includes(encoding)) {
    return [head, source]
  }
  const encoded = Stream.toAsyncIterable(streamFromPull(Effect.map(source.pull, (bytes) => bytes && [bytes])))
  // `createFetch` runs in browsers too, so Node's modules are not imported.
  const [{ pipeline }, zlib] = [process.getBuiltinModule("node:stream"), process.getBuiltinModule("node:zlib")]
  // The reader gets the pipeline's error from the iterator.
  const pieces = pipeline(encoded, zlib[decoder](), () => {})[Symbol.asyncIterator]()
  return [
    { ...head, headers: Headers.remove(Headers.remove(head.headers, "content-encoding"), "content-length") },
    {
      ...source,
      pull: Effect.tryPromise({ try: async () => (await pieces.next()).value, catch: (error) => error }),
      maxBytes: defaultMaxBodyBytes
    }
  ]
}
