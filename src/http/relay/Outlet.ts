/** The caller's end of a response that is handed over while its call goes on. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Failure } from "../../failure/Failure.js"
import { Pipe } from "../../runtime/Pipe.js"
import { concat, type Head, type Pull } from "../response.js"

/** This much is read ahead of the caller, so a small body ends its attempt even if nobody reads it. */
const readAheadBytes = 256 * 1024

/** A body that no attempt looks after. */
export interface Rest {
  readonly pull: Pull<Failure>
  close(): void
}

type OnOpen<R> = (opened: { response: R; pull: Pull<Failure>; isEarly: boolean }) => void

export class Outlet<R extends Head> {
  /** The response whose status and headers the caller has. */
  private head: R | undefined
  private rest: { readonly sent: Rest; readonly pull: Pull<Failure> } | undefined
  private hasContent = false
  private readonly pipe = new Pipe<Uint8Array, Failure>(readAheadBytes, (bytes) => bytes.length)
  private readonly onOpen: OnOpen<R>

  constructor(onOpen: OnOpen<R>) {
    this.onOpen = onOpen
  }

  get isOpen(): boolean {
    return this.head !== undefined
  }

  /** Whether this response's body can go to the caller, who may have an earlier attempt's status and headers. */
  accepts({ headers, status }: Head): boolean {
    const { head } = this
    return head === undefined || (status === head.status && headers["content-type"] === head.headers["content-type"])
  }

  /** Hands over the status and headers, unless some are out already. */
  open(response: R, { isEarly }: { readonly isEarly: boolean }): void {
    if (this.head !== undefined) return
    this.head = response
    const pull = Effect.flatMap(
      this.pipe.take,
      (pieces) => pieces !== undefined ? Effect.succeed(concat(pieces)) : this.rest?.pull ?? Effect.succeed(undefined)
    )
    this.onOpen({ response, pull, isEarly })
  }

  write(pieces: ReadonlyArray<Uint8Array>): Effect.Effect<void> {
    this.hasContent = true
    return this.pipe.write(pieces)
  }

  /** Passes on keep-alives, unless another attempt's content has begun. */
  pad(pieces: ReadonlyArray<Uint8Array>): Effect.Effect<void> {
    return this.hasContent ? Effect.void : this.pipe.write(pieces)
  }

  /** Lets the body go on with what is left on a connection, whatever becomes of the call. */
  continueWith(sent: Rest, pull: Pull<Failure>): void {
    this.rest = { sent, pull }
  }

  continues(sent: Rest): boolean {
    return this.rest?.sent === sent
  }

  /** Takes the way that the call ended. The body ends so too, unless it goes on by itself. */
  end(ending: Exit.Exit<void, Failure>): void {
    this.pipe.end(this.rest === undefined ? ending : Exit.void)
  }

  close(): void {
    this.rest?.sent.close()
  }
}
