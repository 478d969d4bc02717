import * as Classify from "../../failure/Classify.js"
import type { Guard } from "../../policy/engine/guard.js"
import { decide } from "./decision.js"
import type { Experience } from "./Experience.js"

/** A guard that grants attempts beyond `maxAttempts`, where this process has seen them work. */
export const extraAttemptsGuard = (
  experience: Experience,
  { extraAttempts, threshold }: { readonly threshold: number; readonly extraAttempts: number }
): Guard => ({
  grantsAttempt: ({ attemptsLeft }, { canFallBack, failure }) => {
    const strategy = decide(failure._tag, {
      canFallBack,
      learned: { threshold, odds: experience.odds(Classify.fingerprint(failure)) }
    })
    return -attemptsLeft < extraAttempts && (strategy === "retry_with_backoff" || strategy === "repair_and_retry")
  }
})
