/** Follows a model's event stream: what is content, what is an error, and whether it ended or was cut. */
import * as Either from "effect/Either"
import { isObject } from "../util/read.js"
import { dialectOfEvent, isKeepAlive } from "./dialects.js"
import { errorIn } from "./errors.js"
import { type Delta, Held, type Overflow } from "./Held.js"
import { parseBounded } from "./json.js"
import type { Collector, Dialect, Reply, Tokens } from "./reply.js"
import { EventParser } from "./sse.js"
import { isClean } from "./stops.js"

/** What can be wrong with a stream, apart from what the model wrote. */
export type StreamFault =
  /** The server reported an error. `body` describes it. */
  | { readonly _tag: "Error"; readonly body: unknown }
  /** `problem` completes the sentence "An event ...". */
  | { readonly _tag: "Damaged"; readonly problem: string }
  | { readonly _tag: "Cut" }
  | { readonly _tag: "NoEvents" }
  | Overflow

export interface Options {
  /** The most bytes to hold, of one event and of the reply. */
  readonly limit: number
  /** Default: that of the first event that has one. */
  readonly dialect?: Dialect | undefined
  /** Whether to assemble the reply. Without that, a stream of any length passes in constant memory. */
  readonly collect?: boolean | undefined
  /** Whether data that is not JSON is content. From a model it is some server's keep-alive. */
  readonly plainText?: boolean | undefined
}

export class StreamReader {
  /** The first fault. Nothing after it is read. */
  fault: StreamFault | undefined
  /** Whether the stream has ended properly. Nothing after that is read. */
  done = false
  /** Whether its closing event has come, with a finish reason before it or without. */
  wasClosed = false
  /** The vendor's word for why the model stopped, once it has come. */
  stop: string | undefined
  /** Undefined for as long as no event was a model's. */
  dialect: Dialect | undefined
  private collector: Collector | undefined
  /** What has come since the last `take`, if any of it was content. */
  private fresh: Array<Delta> | undefined
  /** Whether a finish reason has come, with no content after it. */
  private finished = false
  private seen: "Nothing" | "Events" | "Content" = "Nothing"
  private ended = false
  private readonly held = new Held()
  private readonly parser: EventParser
  private readonly options: Options

  constructor(options: Options) {
    this.options = options
    this.dialect = options.dialect
    this.parser = new EventParser(options.limit, (name, data) => this.readData(name, data))
  }

  /** The counts that the server has sent so far. */
  get usage(): Tokens | undefined {
    return this.collector?.usage
  }

  /** False for as long as only comments have come. */
  get hasEvents(): boolean {
    return this.seen !== "Nothing"
  }

  /** How many characters the model has written. */
  get written(): number {
    return this.held.written
  }

  push(chunk: Uint8Array | string): void {
    if (this.isOver) return
    this.parser.push(chunk)
    if (this.parser.overflowed && !this.isOver) this.fault = { _tag: "TooLarge", limit: this.options.limit }
  }

  /** Reads an event that is parsed already. */
  pushEvent(event: unknown, name?: string): void {
    if (this.isOver) return
    if (this.seen === "Nothing") this.seen = "Events"
    const body = errorIn(event) ?? (name === "error" ? event ?? "" : undefined)
    if (body !== undefined) return void (this.fault = { _tag: "Error", body })
    if (event === "[DONE]") return this.readClosing()
    if (!isObject(event)) return this.options.plainText ? this.noteContent() : undefined
    if (isKeepAlive(event)) return
    const dialect = this.dialect ??= dialectOfEvent(event)
    if (dialect === undefined) return this.noteContent()
    const progress = dialect.progress(event)
    if (progress?.content) this.noteContent()
    if (this.options.collect) {
      this.collector ??= dialect.collect(this.held)
      this.collector.push(event, this.fresh ?? [])
      this.fault = this.held.faultPast(this.options.limit)
    }
    // Gateways close a stream with a "stop" of their own, whatever the model's reason was.
    if (progress?.stop !== undefined && isClean(this.stop)) this.stop = progress.stop
    this.finished ||= progress?.stop !== undefined
    if (progress?.last) this.readClosing()
  }

  /** Takes note that the body has ended cleanly. After a finish reason, some servers send no closing event. */
  end(): void {
    this.ended = true
    if (!this.isOver) this.parser.end()
    this.close(this.finished)
  }

  /** Undefined if no content has come since the last call. Else the text in it, if the reply is being assembled. */
  take(): ReadonlyArray<Delta> | undefined {
    const { fresh } = this
    this.fresh = undefined
    return fresh
  }

  /** Undefined unless a reply in a known dialect was assembled. */
  reply(): Reply | undefined {
    return this.collector?.reply(this.stop)
  }

  private get isOver(): boolean {
    return this.done || this.fault !== undefined
  }

  private noteContent(): void {
    this.fresh ??= []
    this.seen = "Content"
    this.finished = false
  }

  private readClosing(): void {
    this.wasClosed = true
    this.close(this.stop !== undefined)
  }

  /** A stream in no known dialect has no finish reason to wait for. */
  private close(hasStopped: boolean): void {
    if (this.isOver) return
    if (this.dialect === undefined ? this.seen === "Content" : hasStopped) this.done = true
    else this.fault = { _tag: this.seen === "Nothing" ? "NoEvents" : "Cut" }
  }

  private readData(name: string | undefined, data: string): void {
    if (this.isOver) return
    if (data.trim() === "[DONE]") return this.pushEvent("[DONE]")
    const parsed = parseBounded(data)
    if (Either.isRight(parsed)) return this.pushEvent(parsed.right, name)
    // Skipping a damaged event would lose its text unseen.
    const isModels = name === undefined || /^(?:message|content_block|response\.)/.test(name)
    if (!isModels || !data.trimStart().startsWith("{")) return this.pushEvent(data, name)
    this.fault = this.ended ? { _tag: "Cut" } : { _tag: "Damaged", problem: parsed.left }
  }
}
