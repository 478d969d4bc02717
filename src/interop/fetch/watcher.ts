/** Follows a model's event stream as it passes, to tell its preamble from its content and its end from a cut. */
import type * as Classify from "../../failure/Classify.js"
import type { Failure } from "../../failure/Failure.js"
import { faultInStop, streamFailure } from "../../failure/reply.js"
import { conclude } from "../../failure/verdict.js"
import type { Watcher } from "../../http/relay.js"
import type { Head } from "../../http/response.js"
import { StreamReader } from "../../wire/StreamReader.js"

export const watch = (head: Head, options: Classify.Options, maxEventChars: number): Watcher => {
  const reader = new StreamReader({ limit: maxEventChars, plainText: options.expect === "any" })
  /** A finish reason fails the stream only if it blames the server. The caller can read any other for itself. */
  const failure = (): Failure | undefined => {
    if (reader.fault !== undefined) return streamFailure(reader.fault, head, options)
    const finding = faultInStop(reader.stop)
    const stopped = finding && conclude(finding, head, options)
    return stopped?._tag === "Transient" ? stopped : undefined
  }
  return {
    get done() {
      return reader.done
    },
    push: (bytes) => {
      reader.push(bytes)
      return failure() ?? (reader.take() !== undefined || reader.done)
    },
    end: () => {
      reader.end()
      return failure()
    }
  }
}
