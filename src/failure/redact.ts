/** Keeps keys out of text. Every pattern here takes time linear in the text. */

const mask = "<redacted>"

/** A run of this many characters of a secret gives it away. Shorter secrets are removed only where they stand alone. */
const fragment = 8

const escape = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")

const spellings = (secret: string): ReadonlyArray<string> => {
  if (/^[\w.-]*$/.test(secret)) return [secret]
  const encoded = new URLSearchParams([["", secret]]).toString().slice(1)
  return [
    ...new Set([
      secret,
      JSON.stringify(secret).slice(1, -1),
      secret.replaceAll("/", "\\/"),
      encoded,
      encoded.replaceAll("+", "%20").replace(/%[\dA-F]{2}/g, (byte) => byte.toLowerCase())
    ])
  ]
}

const removeAlone = (text: string, secret: string): string =>
  text.includes(secret) ? text.replace(new RegExp(`(?<![\\w<-])${escape(secret)}(?![\\w-])`, "g"), mask) : text

const removeFragments = (text: string, secrets: ReadonlyArray<string>): string => {
  const fragments = new Set<string>()
  for (const secret of secrets) {
    for (let at = 0; at + fragment <= secret.length; at++) fragments.add(secret.slice(at, at + fragment))
  }
  let output = ""
  let copied = 0
  for (let at = 0; at + fragment <= text.length; at++) {
    if (!fragments.has(text.slice(at, at + fragment))) continue
    if (at > copied || copied === 0) output += text.slice(copied, at) + mask
    copied = at + fragment
  }
  return output + text.slice(copied)
}

const hasDigit = (text: string): boolean => /\d/.test(text)

const removeShapes = (text: string): string =>
  text
    .replace(/(:\/\/)[^\s/?#"'<>]{1,512}@/g, `$1${mask}@`)
    .replace(
      /([?&](?:[\w-]{0,32}(?:key|token|secret|password|signature|credential)|sig|auth|pwd|code)=)[^\s&#"'<>]+/gi,
      `$1${mask}`
    )
    .replace(
      /\b((?:Bearer|Basic) |(?:api[-_ ]?key|secret|password|access[-_]token)(?: provided)?\\?["']? ?[:=] ?\\?["']?)([\w~+/.=-]{8,})/gi,
      (all, label: string, value: string) => hasDigit(value) || value.length >= 20 ? label + mask : all
    )
    .replace(
      /(?<![\w-])(?:sk[-_]|gsk_|xai-|pplx-|csk-|nvapi-|hf_|r8_|fw_|tgp_|gh[opsu]_|github_pat_|xox[abp]-|AIza|AKIA|ASIA|ABSK|ya29\.|eyJ)[\w*.=+/-]{11,}[\w*=]/g,
      mask
    )

/** What providers echo of a wrong key: its two ends around a run of stars. */
const removeEchoes = (text: string): string =>
  text.includes("****")
    ? text.replace(/[\w*-]+/g, (word) => word.includes("****") && /\w/.test(word) ? mask : word)
    : text

/**
 * Removes the given secrets, whole, encoded or in part, and anything shaped like a key or a credential in a URL.
 *
 * @internal
 */
export const scrub = (text: string, secrets: ReadonlyArray<string> = []): string => {
  const known = secrets.map((secret) => secret.trim()).filter((secret) => secret !== "")
  const long = known.filter((secret) => secret.length >= fragment).flatMap(spellings)
  const short = known.filter((secret) => secret.length < fragment).flatMap(spellings)
  // Shapes go first, while an unknown key that shares a prefix with a known one still has its shape.
  const shapeless = removeEchoes(removeShapes(long.reduce((rest, secret) => rest.replaceAll(secret, mask), text)))
  return short.reduce(removeAlone, long.length === 0 ? shapeless : removeFragments(shapeless, long))
}

const maxLabelLength = 200

/** Every fragment of a secret covers one whole block of half its length, so most text is cleared in a few searches. */
const mayHold = (text: string, secret: string): boolean => {
  if (secret.length < fragment) return secret !== "" && text.includes(secret)
  const block = fragment / 2
  for (let at = 0; at + block <= text.length; at += block) if (secret.includes(text.slice(at, at + block))) return true
  return false
}

/**
 * Makes a name or an id from a good reply fit for telemetry: short, and with none of the secrets.
 *
 * @internal
 */
export const scrubLabel = (label: string | undefined, secrets: ReadonlyArray<string> = []): string | undefined => {
  const short = label?.slice(0, maxLabelLength)
  return short !== undefined && secrets.some((secret) => mayHold(short, secret)) ? scrub(short, secrets) : short
}
