/** Ends a text at its first stop sequence. Vendors take only so many, or none, so the chain enforces them all. */
import { TextBuffer } from "../../util/TextBuffer.js"
import type { Delta } from "../../wire/Held.js"
import type { Sample } from "../providers/backend.js"

/** -1 if the text has none. */
const firstStop = (text: string, stops: ReadonlyArray<string>): number => {
  const places = stops.map((stop) => text.indexOf(stop)).filter((place) => place !== -1)
  return places.length === 0 ? -1 : Math.min(...places)
}

/**
 * The parts before the first stop, or undefined if there is none. Whatever follows it would never have been written,
 * tool calls included. `textOf` gives undefined for a part that is not text.
 */
export const partsBeforeStop = <Part extends object>(
  all: ReadonlyArray<Part>,
  textOf: (part: Part) => string | undefined,
  stops: ReadonlyArray<string>
): Array<Part> | undefined => {
  let left = firstStop(all.map(textOf).join(""), stops)
  if (left === -1) return undefined
  const parts: Array<Part> = []
  for (const part of all) {
    const text = textOf(part) ?? ""
    if (text.length > left) return [...parts, { ...part, text: text.slice(0, left) }]
    parts.push(part)
    left -= text.length
  }
  return parts
}

export const cutAtStop = (sample: Sample, stops: ReadonlyArray<string>): Sample => {
  const parts = partsBeforeStop(sample.parts, (part) => part._tag === "Text" ? part.text : undefined, stops)
  return parts === undefined ? sample : { ...sample, parts, finishReason: "stop" }
}

/** Passes a stream's text on, holding back any end of it that may be the start of a stop sequence. */
export class StopFilter {
  hasStopped = false
  readonly text = new TextBuffer()
  private pending = ""
  private readonly stops: ReadonlyArray<string>

  constructor(stops: ReadonlyArray<string>) {
    this.stops = stops
  }

  push(deltas: ReadonlyArray<Delta>): Array<Delta> {
    return deltas.flatMap((delta) => {
      if (this.hasStopped) return []
      if (delta._tag !== "Text") return [delta]
      const text = this.pending += delta.text
      const stop = firstStop(text, this.stops)
      this.hasStopped = stop !== -1
      return this.release(this.hasStopped ? stop : this.undecidedFrom(text))
    })
  }

  /** Gives what was held back, once the stream has ended with no stop. */
  flush(): Array<Delta> {
    return this.release(this.hasStopped ? 0 : this.pending.length)
  }

  private undecidedFrom(text: string): number {
    let start = Math.max(0, text.length - Math.max(...this.stops.map(({ length }) => length)))
    while (start < text.length && !this.stops.some((stop) => stop.startsWith(text.slice(start)))) start++
    return start
  }

  private release(length: number): Array<Delta> {
    const text = this.pending.slice(0, length)
    this.pending = this.pending.slice(length)
    if (text === "") return []
    this.text.push(text)
    return [{ _tag: "Text", text, source: this.text }]
  }
}
