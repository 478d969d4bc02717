/** Turns undici's callbacks into a response that is pulled. */
import * as Headers from "@effect/platform/Headers"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { Dispatcher } from "undici"
import { concat, type Head, type Pull } from "../response.js"

/** The socket is paused while this much waits unread. */
const maxUnreadBytes = 256 * 1024

/** What happens before the body. `failed` is not called once the response has begun. */
interface Opening {
  connected(): void
  answered(head: Head): void
  failed(error: unknown): void
}

type Controller = Pick<Dispatcher.DispatchController, "abort" | "pause" | "resume">

export class Receiver implements Dispatcher.DispatchHandler {
  private controller: Controller | undefined
  private opening: Opening | undefined
  private onBytes: ((pull: Pull<unknown>) => void) | undefined
  private unread: Array<Uint8Array> = []
  private unreadBytes = 0
  private ending: Pull<unknown> | undefined
  private onDrained: (() => void) | undefined

  constructor(opening: Opening) {
    this.opening = opening
  }

  /** What arrived before a cut is read before the cut is. */
  readonly pull: Pull<unknown> = Effect.suspend(() =>
    this.next() ?? Effect.async((resume) => {
      this.onBytes = resume
      this.wake()
    })
  )

  /** `abort` as an effect. */
  readonly leave: Effect.Effect<void> = Effect.sync(() => this.abort())

  /** Whether the body has ended, well or badly. */
  get ended(): boolean {
    return this.ending !== undefined
  }

  /** Lets the rest of the body arrive, though its reader leaves. */
  drain(onDrained: () => void): void {
    this.onDrained = onDrained
  }

  /** The reader has left. */
  abort(): void {
    if (this.onDrained === undefined) this.close()
  }

  /** Closes the socket, unless the response is complete and the socket can serve again. */
  close(): void {
    if (this.ending !== undefined) return
    const error = new DOMException("The request was abandoned", "AbortError")
    this.end(Effect.fail(error))
    this.controller?.abort(error)
  }

  onRequestStart(controller: Controller): void {
    this.controller = controller
    // A request that was given up while connecting must not be sent late.
    if (this.ending === undefined) this.opening?.connected()
    else controller.abort(new DOMException("The request was abandoned", "AbortError"))
  }

  onResponseStart(_: unknown, status: number, headers: Record<string, string | Array<string> | undefined>): void {
    if (status < 200) return
    const { opening } = this
    this.opening = undefined
    opening?.answered({
      status,
      headers: Headers.fromInput(headers),
      setCookie: Arr.ensure(headers["set-cookie"] ?? [])
    })
  }

  onResponseData(controller: Controller, bytes: Uint8Array): void {
    this.unread.push(bytes)
    if ((this.unreadBytes += bytes.length) >= maxUnreadBytes) controller.pause()
    this.wake()
  }

  onResponseEnd(): void {
    this.end(Effect.succeed(undefined))
  }

  onResponseError(_: unknown, error: unknown): void {
    this.opening?.failed(error)
    this.end(Effect.fail(error))
  }

  private end(ending: Pull<unknown>): void {
    if (this.ending !== undefined) return
    this.ending = ending
    this.onDrained?.()
    this.wake()
  }

  private next(): Pull<unknown> | undefined {
    if (this.unread.length === 0) return this.ending
    const bytes = concat(this.unread)
    this.unread = []
    this.unreadBytes = 0
    if (this.ending === undefined) this.controller?.resume()
    return Effect.succeed(bytes)
  }

  private wake(): void {
    const { onBytes } = this
    if (onBytes === undefined || (this.unread.length === 0 && this.ending === undefined)) return
    this.onBytes = undefined
    // Taken when the reader runs, so that undici has first parsed all that has arrived.
    onBytes(this.pull)
  }
}
