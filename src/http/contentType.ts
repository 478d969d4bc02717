/** What a response's headers say about how its body will arrive. */
import type { Head } from "./response.js"

const typeOf = ({ headers }: Head): string => headers["content-type"] ?? ""

export const isEventStream = (head: Head): boolean => /event-stream/i.test(typeOf(head))

/** Whether a body is a series of events or lines, which its reader wants one by one. */
export const isSeries = (head: Head): boolean => /event-?stream|ndjson|jsonl|json-seq/i.test(typeOf(head))

export const isBinary = (head: Head): boolean => /octet-stream|binary|audio|video|image|multipart/i.test(typeOf(head))

/** Whether a body is known to have an end. Text or bytes of no stated length may well be a stream. */
export const isBounded = (head: Head): boolean =>
  !isSeries(head) && ("content-length" in head.headers || /json|xml/i.test(typeOf(head)))
