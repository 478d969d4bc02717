/** A reply of OpenAI's embeddings endpoint. A text always gets the same vector, of length 1. */
import * as Encoding from "effect/Encoding"
import * as Hash from "effect/Hash"
import { at } from "../../util/read.js"

const vectorOf = (text: string, dimensions: number): Float32Array => {
  const seed = Hash.string(text)
  const raw = Array.from({ length: dimensions }, (_, index) => Math.sin(seed * (index + 1) + 1))
  const length = Math.hypot(...raw)
  return Float32Array.from(raw, (value) => value / length)
}

export const embeddingsFor = (body: unknown, inputTokens: number | undefined): object => {
  const texts = [at(body, "input") ?? []].flat().map(String)
  const dimensions = Math.min(Number(at(body, "dimensions")) || 8, 8192)
  const tokens = inputTokens ?? texts.reduce((sum, { length }) => sum + Math.ceil(length / 4), 0)
  return {
    object: "list",
    model: at(body, "model") ?? "scripted",
    data: texts.map((text, index) => {
      const vector = vectorOf(text, dimensions)
      const isBase64 = at(body, "encoding_format") === "base64"
      const embedding = isBase64 ? Encoding.encodeBase64(new Uint8Array(vector.buffer)) : [...vector]
      return { object: "embedding", index, embedding }
    }),
    usage: { prompt_tokens: tokens, total_tokens: tokens }
  }
}
