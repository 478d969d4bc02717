/** Reads `Content-Encoding` as `fetch` does. */
import { at } from "../util/read.js"

/** Node's `fetch` has zstd from undici 7 on, and browsers have it. */
const hasZstd = !(Number.parseInt(String(at(globalThis, "process", "versions", "undici"))) < 7)

const known = ["gzip", "x-gzip", "deflate", "br", ...hasZstd ? ["zstd"] : []]

/** Each coding takes a decoder's memory. */
const maxCodings = 5

/** The codings to undo, in that order. If one of them is not known there are none, and the body stays as it came. */
export const codingsOf = (headers: Readonly<Record<string, string>>): ReadonlyArray<string> => {
  const codings = headers["content-encoding"]?.toLowerCase().split(",").map((coding) => coding.trim()) ?? []
  return codings.length <= maxCodings && codings.every((coding) => known.includes(coding)) ? codings.reverse() : []
}
