/** Reads the allowances that a response's headers state, in each vendor's spelling. */

export interface RateLimit {
  /** Tells one allowance of a provider from another. */
  readonly name: string
  /** What a request spends of it. The size of an answer is not known ahead, so `outputTokens` stands apart. */
  readonly unit: "requests" | "tokens" | "outputTokens"
  readonly limit: number
  readonly remaining: number
  /** The time until the allowance is full again, or the instant at which it is. */
  readonly reset: { readonly inMillis: number } | { readonly atMillis: number } | undefined
}

type Headers = Readonly<Record<string, string | undefined>>

const unitOf = (name: string): RateLimit["unit"] =>
  name.includes("output") ? "outputTokens" : name.includes("tokens") ? "tokens" : "requests"

const spelling = (name: string, header: (field: string) => string) => ({
  name,
  unit: unitOf(name),
  limit: header("limit"),
  remaining: header("remaining"),
  reset: header("reset")
})

const spellings = [
  ...["requests", "tokens", "input-tokens", "output-tokens"].map((name) =>
    spelling(`anthropic-${name}`, (field) => `anthropic-ratelimit-${name}-${field}`)
  ),
  // OpenAI, Azure and Groq
  ...["requests", "tokens", "project-tokens", "input-tokens", "output-tokens"].map((name) =>
    spelling(name, (field) => `x-ratelimit-${field}-${name}`)
  ),
  // OpenRouter
  spelling("plain", (field) => `x-ratelimit-${field}`)
]

/** Azure has sent -1 for an amount that it does not know. */
const amount = (value: string | undefined): number | undefined =>
  value !== undefined && /^\d{1,15}(?:\.\d{1,12})?$/.test(value.trim()) ? Number(value) : undefined

const unitMillis: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }

/** `6m0s`, bare seconds, seconds or milliseconds since the epoch, or an RFC 3339 time. */
const resetOf = (header: string = ""): RateLimit["reset"] => {
  const value = header.trim()
  const number = amount(value)
  if (number !== undefined) {
    return number >= 1e12
      ? { atMillis: number }
      : number >= 1e9
      ? { atMillis: number * 1000 }
      : { inMillis: number * 1000 }
  }
  if (/^\d{4}-\d\d-\d\dT/.test(value)) {
    return Number.isNaN(Date.parse(value)) ? undefined : { atMillis: Date.parse(value) }
  }
  if (!/^(?:\d{1,12}(?:\.\d{1,12})?(?:ms|[smhd])){1,5}$/.test(value)) return undefined
  const parts = [...value.matchAll(/([\d.]+)(ms|[smhd])/g)]
  return { inMillis: parts.reduce((sum, [, count, unit]) => sum + Number(count) * unitMillis[unit!]!, 0) }
}

/** `headers` have lower-case names. An allowance is left out unless both its size and what remains of it are known. */
export const rateLimitsOf = (headers: Headers): Array<RateLimit> => {
  const found: Array<RateLimit> = []
  for (const names of spellings) {
    if (headers[names.remaining] === undefined) continue
    const [limit, remaining] = [amount(headers[names.limit]), amount(headers[names.remaining])]
    if (!limit || remaining === undefined) continue
    const { name, unit } = names
    found.push({ name, unit, limit, remaining: Math.min(limit, remaining), reset: resetOf(headers[names.reset]) })
  }
  return found
}
