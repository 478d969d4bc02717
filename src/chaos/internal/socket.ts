/** Puts a played response on a real socket. */
import * as Effect from "effect/Effect"
import type { IncomingMessage, ServerResponse } from "node:http"
import { concat } from "../../http/response.js"
import type { Source } from "./source.js"

/** Headers that belong to one connection, and so are not passed on. */
export const hopByHop = /^(?:host|connection|keep-alive|transfer-encoding|upgrade|expect|te|trailer|proxy-.*)$/

/** Undefined for a body past the limit. */
export const readRequest = (request: IncomingMessage, limit: number): Effect.Effect<Uint8Array | undefined> =>
  Effect.async((resume) => {
    const pieces: Array<Uint8Array> = []
    let size = 0
    request.on(
      "data",
      (piece: Uint8Array) => (size += piece.length) > limit ? resume(Effect.succeed(undefined)) : pieces.push(piece)
    )
    request.on("end", () => resume(Effect.succeed(concat(pieces))))
  })

const write = (response: ServerResponse, bytes: Uint8Array): Effect.Effect<void> =>
  Effect.async((resume) => void response.write(bytes, () => resume(Effect.void)))

/** A reset would discard what the client has not read yet, so a body that has begun is cut with a close. */
const breakConnection = (response: ServerResponse): Effect.Effect<void> =>
  Effect.sync(() => response.headersSent ? response.destroy() : response.socket?.resetAndDestroy())

export const respond = (response: ServerResponse, played: Effect.Effect<Source, unknown>): Effect.Effect<void> =>
  Effect.flatMap(played, ({ close, head, pull }) =>
    Effect.ensuring(
      Effect.gen(function*() {
        const headers = Object.entries(head.headers).filter(([name]) => !hopByHop.test(name))
        response.writeHead(head.status, {
          ...Object.fromEntries(headers),
          ...head.setCookie?.length && { "set-cookie": [...head.setCookie] }
        })
        response.flushHeaders()
        for (let bytes = yield* pull; bytes !== undefined; bytes = yield* pull) yield* write(response, bytes)
        response.end()
      }),
      close
    )).pipe(Effect.catchAll(() => breakConnection(response)), Effect.tapDefect(() => breakConnection(response)))
