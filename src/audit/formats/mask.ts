import { scrub } from "../../failure/redact.js"
import { printable } from "../../util/printable.js"

/** Source text as a report may show it: one short line, with no key and no long opaque string. */
export const mask = (text: string): string =>
  printable(scrub(text.trim().slice(0, 2000)))
    .replace(
      /((?:key|token|secret|passw(?:or)?d|pwd|auth\w*|credential)s?["']?\s*[:=,]\s*[a-z]?["'`])(?![^"'`]*[{<])[^"'`]{4,}/gi,
      "$1<redacted>"
    )
    .replace(
      /[\w+=:-]{20,}/g,
      (word) =>
        /\d/.test(word) && /[a-z]/i.test(word) && word.split(/[-_]/).some((part) => part.length >= 12)
          ? "<redacted>"
          : word
    )
    .replace(/\s+/g, " ")
    .slice(0, 200)
