/** The start of a write-up, filled in with what the letters know. */
import type { Group } from "./letters.js"

/** Outside text stays text in Markdown. */
const plain = (text: string): string => text.replace(/[\p{Cc}\s]+/gu, " ").replace(/[\\`*_[\]<>|#&~!]/g, "\\$&")

const time = (millis: number): string => new Date(millis).toISOString()

/**
 * A Markdown template for a group's post-mortem, filled in with what its letters know.
 *
 * @since 0.1.0
 * @category operations
 */
export const postMortem = ({ count, examples, failure, fingerprint, firstAt, lastAt, parked }: Group): string =>
  [
    `# Post-mortem: ${failure.category}/${plain(failure.reason)}${
      failure.dependency ? ` from ${plain(failure.dependency)}` : ""
    }`,
    "## Impact",
    [
      `- Dead letters: ${count}, of which ${parked} parked`,
      `- First: ${time(firstAt)}`,
      `- Latest: ${time(lastAt)}`,
      `- Group: ${fingerprint}`,
      `- Letters: ${examples.join(", ")}`
    ].join("\n"),
    "## Latest failure",
    `> ${plain(failure.message)}`,
    Object.entries({
      "Run": failure.runId,
      "Step": failure.step,
      "Request id": failure.requestId,
      "Input": failure.inputHash
    })
      .flatMap(([label, value]) => value === undefined ? [] : `- ${label}: ${plain(value)}`)
      .concat(
        (failure.attempts ?? []).map(({ durationMillis, outcome, provider, reason }) =>
          `- Attempt on ${plain(provider)}: ${reason ?? outcome} after ${durationMillis} ms`
        )
      )
      .join("\n"),
    "## Cause",
    "What failed, and why did the retries and fallbacks not cover it?",
    "## Detection",
    "How was it noticed, and how long did that take?",
    "## Actions",
    "- [ ] Fix the cause\n- [ ] Add the fault to a scenario test\n- [ ] Retry or discard the letters"
  ].filter(Boolean).join("\n\n") + "\n"
