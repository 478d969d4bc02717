/** Estimates a request's tokens before any provider has counted them. */
import { filesIn, isText } from "../dialects/files.js"
import type { Request } from "../providers/request.js"
import { tokensIn } from "../providers/sample.js"
import { textsOf } from "./privacy.js"

/** About what a picture or a page costs. */
const pageTokens = 1500

/** About how many characters of base64 hold one page of a document. */
const pageChars = 100_000

/** The pages that are reserved for a document. A small file can hold many, and of a URL nothing is known. */
const mostPages = 100

/** The most that a request's files may add to `estimateInput`. */
export const unseenInput = ({ messages }: Request): number => filesIn(messages).length * mostPages * pageTokens

export const estimateInput = ({ messages, schema, tools }: Request): number => {
  let chars = textsOf(messages).reduce((sum, text) => sum + text.length, 0)
  if (schema !== undefined || tools.length > 0) chars += JSON.stringify([schema, tools]).length
  let pages = 0
  for (const { content, role } of messages) {
    for (const part of role === "user" && typeof content !== "string" ? content : []) {
      if (part._tag === "File" && isText(part)) chars += part.url.length * 0.75
      else if (part._tag !== "Text") pages += part._tag === "File" ? Math.ceil(part.url.length / pageChars) : 1
    }
  }
  return tokensIn(chars) + pages * pageTokens
}
