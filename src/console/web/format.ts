const units = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000]] as const

/** A length of time in its largest unit, with the next unit too while that still matters. */
export const duration = (millis: number): string => {
  const index = units.findIndex(([, size]) => millis >= size)
  if (index < 0) return `${Math.max(0, Math.round(millis))}\u00a0ms`
  const [[unit, size], next] = [units[index]!, units[index + 1]]
  const whole = Math.floor(millis / size)
  const rest = next && whole < 10 ? Math.floor(millis % size / next[1]) : 0
  return `${whole}\u00a0${unit}${rest > 0 ? ` ${rest}\u00a0${next![0]}` : ""}`
}

export const number = (value: number): string => value.toLocaleString("en")

export const count = (amount: number, noun: string): string => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`

/** "QuotaExhausted" becomes "Quota exhausted". */
export const words = (name: string): string => name.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)

/** A process is named `<pid>:<start time>@<host>/<boot>/<container>`. */
export const processName = (name: string): string => name.replace(/^(\d+):\d*@([^/]*).*$/s, "$2, process $1")

/** Indents JSON. A preview that was cut short stays as it is. */
export const indented = (json: string): string => {
  try {
    return JSON.stringify(JSON.parse(json), undefined, 2)
  } catch {
    return json
  }
}
