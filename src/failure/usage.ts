/** Arithmetic on what attempts were billed. */
import type { Usage } from "./Failure.js"

export const noUsage: Usage = {
  inputTokens: 0,
  outputTokens: 0,
  totalTokens: 0,
  cachedInputTokens: 0,
  reasoningTokens: 0
}

export const addUsage = (a: Usage, b: Usage): Usage => {
  const cacheWriteTokens = (a.cacheWriteTokens ?? 0) + (b.cacheWriteTokens ?? 0)
  return {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    totalTokens: a.totalTokens + b.totalTokens,
    cachedInputTokens: a.cachedInputTokens + b.cachedInputTokens,
    reasoningTokens: a.reasoningTokens + b.reasoningTokens,
    ...cacheWriteTokens > 0 && { cacheWriteTokens },
    ...(a.estimated || b.estimated) && { estimated: true }
  }
}

export const totalUsage = (attempts: ReadonlyArray<{ readonly usage?: Usage | undefined }>): Usage =>
  attempts.reduce((sum, { usage }) => usage === undefined ? sum : addUsage(sum, usage), noUsage)
