/** Keeps a prompt out of an error, when a server echoes it. */
import { amend } from "../../failure/amend.js"
import type { Failure } from "../../failure/Failure.js"
import type { Message } from "../Message.js"

/** A shared run this long is a quotation and not a coincidence. */
const run = 20
const stride = 8
const window = run - stride + 1

export const textsOf = (messages: ReadonlyArray<Message>): Array<string> =>
  messages.flatMap(({ content }) =>
    typeof content === "string"
      ? [content]
      : content.map((part) =>
        part._tag === "ToolCall" ? JSON.stringify(part.input) ?? "" : "text" in part ? part.text : ""
      )
  )

/** Where each window of a message starts. */
type Places = ReadonlyMap<string, ReadonlyArray<number>>

const placesIn = (message: string): Places => {
  const places = new Map<string, Array<number>>()
  for (let place = 0; place + window <= message.length; place++) {
    const key = message.slice(place, place + window)
    places.set(key, [...places.get(key)?.slice(0, 7) ?? [], place])
  }
  return places
}

/** Marks each run that `message` shares with `text`, in time linear in the text. */
const markRuns = (
  message: string,
  places: Places,
  text: string,
  hidden: Uint8Array
): void => {
  for (let from = 0; from + window <= text.length; from += stride) {
    for (const place of places.get(text.slice(from, from + window)) ?? []) {
      if (hidden[place] && hidden[place + window - 1]) continue
      let [before, after] = [0, window]
      while (place > before && message[place - before - 1] === text[from - before - 1]) before++
      while (place + after < message.length && message[place + after] === text[from + after]) after++
      if (before + after >= run) hidden.fill(1, place - before, place + after)
    }
  }
}

const isWordAt = (text: string, index: number): boolean => /[\p{L}\p{N}_]/u.test(text[index] ?? "")

export const withoutPrompt = (failure: Failure, messages: ReadonlyArray<Message>): Failure => {
  const { message } = failure
  let places: Places | undefined
  const hidden = new Uint8Array(message.length)
  for (const original of textsOf(messages)) {
    // A message is one line, and a server may have quoted the text as JSON.
    for (const text of new Set([original.replace(/\s+/g, " ").trim(), JSON.stringify(original).slice(1, -1)])) {
      if (text.length >= run) markRuns(message, places ??= placesIn(message), text, hidden)
      else if (text.length >= 8) {
        for (let place = message.indexOf(text); place !== -1; place = message.indexOf(text, place + 1)) {
          if (!isWordAt(message, place - 1) && !isWordAt(message, place + text.length)) {
            hidden.fill(1, place, place + text.length)
          }
        }
      }
    }
  }
  if (!hidden.includes(1)) return failure
  const shown = Array.from(hidden, (hide, index) => !hide ? message[index] : hidden[index - 1] ? "" : "<prompt>")
  return amend(failure, { message: shown.join("") })
}
