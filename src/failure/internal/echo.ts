/** Takes out of an error's text whatever repeats the request. A prompt can say anything, so it proves nothing. */
import * as Either from "effect/Either"
import { parseJson } from "../../util/json.js"
import { isObject } from "../../util/read.js"
import { decoded } from "../bytes.js"

/** What stands in for an echo. No phrase of a rule can span it by accident, since it is a word. */
const gap = "echo"

const maxChars = 65_536

/** Escaped line breaks part words too, and each Chinese or Japanese character is a word. */
const wordPattern = /\\+[nrt]|(\p{Ideographic}|[^\P{L}\p{Ideographic}]+|\d+)/gu

interface Word {
  readonly text: string
  readonly start: number
  readonly end: number
}

const wordsOf = (text: string): Array<Word> =>
  [...text.matchAll(wordPattern)].flatMap(({ 1: word, index }) =>
    word === undefined ? [] : [{ text: word.toLowerCase(), start: index, end: index + word.length }]
  )

/** Every string in the request but the model's name, which errors rightly repeat, and the data of files. */
const stringsOf = (value: unknown, found: Array<string> = [], depth: number = 0): Array<string> => {
  if (typeof value === "string" && !/^(?:data:[^,]*,)?[\w+/=]{256}/.test(value)) found.push(value)
  else if (isObject(value) && depth < 32) {
    for (const key of Object.keys(value)) if (key !== "model" || depth > 0) stringsOf(value[key], found, depth + 1)
  }
  return found
}

/** Whether words that the request holds too were quoted from it. A few common words match by chance. */
const isEcho = (text: string, run: ReadonlyArray<Word>, isWholeString: boolean): boolean => {
  const [start, end] = [run[0]!.start, run.at(-1)!.end]
  const isSetOff = /(?:["'`“‘(«:]|\.\.\.|…)\s*$/.test(text.slice(Math.max(0, start - 8), start)) &&
    /^[.!?]?\s*(?:["'`”’)»…\\]|\.\.|$)/.test(text.slice(end, end + 8))
  return isWholeString || isSetOff || (run.length >= 4 && end - start >= 20)
}

const withoutShared = (text: string, strings: ReadonlyArray<string>): string => {
  const words = wordsOf(text)
  const places = new Map<string, Array<number>>()
  for (const [place, { text: word }] of words.entries()) {
    const found = places.get(word) ?? places.set(word, []).get(word)!
    if (found.length < 32) found.push(place)
  }
  const hidden = new Uint8Array(words.length)
  for (const string of strings) {
    const said = (string.toLowerCase().match(wordPattern) ?? []).filter((word) => !word.startsWith("\\"))
    for (const [from, word] of said.entries()) {
      for (const place of places.get(word) ?? []) {
        const isInsideRun = from > 0 && said[from - 1] === words[place - 1]?.text
        if (isInsideRun || hidden[place]) continue
        let length = 1
        while (from + length < said.length && said[from + length] === words[place + length]?.text) length++
        const isWholeString = length === said.length
        if (length > 1 && isEcho(text, words.slice(place, place + length), isWholeString)) {
          hidden.fill(1, place, place + length)
        }
      }
    }
  }
  let [kept, copied] = ["", 0]
  for (const [place, { end, start }] of words.entries()) {
    if (!hidden[place]) continue
    if (!hidden[place - 1]) kept += text.slice(copied, start) + gap
    copied = end
  }
  return kept + text.slice(copied)
}

/** Removes what the request said. `request` is its body, as text, bytes or JSON. */
export const withoutRequest = (request: unknown): (text: string) => string => {
  let strings: ReadonlyArray<string> | undefined
  return (text) => {
    if (request === undefined) return text
    if (strings === undefined) {
      const body = decoded(request)
      strings = stringsOf(typeof body === "string" ? Either.getOrElse(parseJson(body), () => body) : body)
    }
    return withoutShared(text.slice(0, maxChars), strings)
  }
}

/** A quotation of several words. An apostrophe inside a word neither opens nor closes one. */
const quotation = /(?<![\w\\])\\?(["'`“])(?=[^\s"'`]*\s)(?![\s,:}\]])((?:(?!\1|”).|(?<=\w)'(?=\w))+)(?:\1|”|$)/gs

/** What comes before a quotation of another server's own words, or of the name of a limit. */
const quotesServer =
  /(?:^|(?:message|msg|errors?|exception|details?|raw|description|reason|response|body|limit|metric|said|returned|with)\W{0,6})$/i

/** What comes before a prompt that is repeated without quotation marks. */
const introducesPrompt =
  /(?:\b(?:for|processing|process|handling|handle|your|original|user|offending) |^|[.;,] )(?:prompt|input|content|text|query)(?: was)? ?[:=]/i

/** Removes what looks like a quotation of the request, for when the request is not known. */
export const withoutQuotations = (text: string): string => {
  const unquoted = text.replace(quotation, (all: string, _mark, _words, start: number) => {
    const before = text.slice(Math.max(0, start - 32), start)
    return quotesServer.test(before) && !/\b(?:user|your|invalid) message\W*$/i.test(before) ? all : gap
  })
  const intro = introducesPrompt.exec(unquoted)
  return intro === null ? unquoted : unquoted.slice(0, intro.index + intro[0].length)
}
