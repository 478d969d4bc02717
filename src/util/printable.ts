/**
 * Outside text made safe for a terminal: no escape sequence, and no mark that reorders what follows it.
 *
 * @internal
 */
export const printable = (text: string): string =>
  text.replace(/[^\P{Cc}\n\t]|[\u2028-\u202e\u2066-\u2069]/gu, "\uFFFD")
