/** Decompresses a body. Only what is pulled is decoded, so a reader's size limit bounds what a small body expands to. */
import * as Headers from "@effect/platform/Headers"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Transform } from "node:stream"
import { streamFromPull } from "../../runtime/pull.js"
import { codingsOf } from "../codings.js"
import { defaultMaxBodyBytes } from "../exchange.js"
import type { Head, Pull, Source } from "../response.js"

/** `fetch` is lenient: it takes a compressed body that stops short for all that there is. */
type Strictness = "Strict" | "Lenient"

/** `createFetch` runs in browsers too, so Node's modules are not imported. */
const decoderFor = (coding: string, firstByte: number, strictness: Strictness): Transform => {
  const zlib = process.getBuiltinModule("node:zlib")
  const ending = (finishFlush: number) => strictness === "Lenient" ? { finishFlush } : {}
  if (coding === "br") return zlib.createBrotliDecompress(ending(zlib.constants.BROTLI_OPERATION_FLUSH))
  if (coding === "zstd") return Reflect.get(zlib, "createZstdDecompress")()
  // Some servers leave out the wrapper that `deflate` should have, whose first byte names method 8.
  const create = coding !== "deflate" ? "createGunzip" : (firstByte & 0x0f) === 8 ? "createInflate" : "createInflateRaw"
  return zlib[create](ending(zlib.constants.Z_SYNC_FLUSH))
}

async function* undo(encoded: AsyncIterable<Uint8Array>, coding: string, strictness: Strictness) {
  const pieces = encoded[Symbol.asyncIterator]()
  const first = await pieces.next()
  if (first.done) return
  const all = async function*() {
    yield first.value
    yield* { [Symbol.asyncIterator]: () => pieces }
  }
  // The reader gets the pipeline's error from the iterator.
  const { pipeline } = process.getBuiltinModule("node:stream")
  yield* pipeline(all(), decoderFor(coding, first.value[0]!, strictness), () => {}) as AsyncIterable<Uint8Array>
}

export const decode = (pull: Pull<unknown>, codings: ReadonlyArray<string>, strictness: Strictness): Pull<unknown> => {
  if (codings.length === 0) return pull
  const encoded = Stream.toAsyncIterable(streamFromPull(Effect.map(pull, (bytes) => bytes && [bytes])))
  const pieces = codings.reduce((inner, coding) => undo(inner, coding, strictness), encoded)[Symbol.asyncIterator]()
  return Effect.tryPromise({ try: async () => (await pieces.next()).value, catch: (error) => error })
}

/** The response as its reader should see it. A caller who asked for its encoding gets the bytes as they came. */
export const decoded = (
  request: { readonly method: string; readonly headers: Readonly<Record<string, string>> },
  head: Head,
  source: Source
): [Head, Source] => {
  const codings = codingsOf(head.headers)
  const hasBody = request.method !== "HEAD" && head.status !== 204 && head.status !== 304
  if (!hasBody || codings.every((coding) => request.headers["accept-encoding"]?.toLowerCase().includes(coding))) {
    return [head, source]
  }
  return [
    { ...head, headers: Headers.remove(Headers.remove(head.headers, "content-encoding"), "content-length") },
    { ...source, pull: decode(source.pull, codings, "Strict"), maxBytes: defaultMaxBodyBytes }
  ]
}
