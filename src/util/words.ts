/** Amounts as messages write them. */

const round = (value: number): number => Math.round(value * 10) / 10

/** Seconds are the unit of the options and variables that a message tells its reader to raise. */
export const seconds = (millis: number): string =>
  millis < 1000 ? `${Math.round(millis)} ms` : `${Math.round(millis) / 1000} s`

export const roughly = (millis: number): string =>
  millis === Infinity
    ? "for ever"
    : millis < 1000
    ? seconds(millis)
    : millis < 120_000
    ? `${round(millis / 1000)} s`
    : millis < 7_200_000
    ? `${round(millis / 60_000)} minutes`
    : `${round(millis / 3_600_000)} hours`

export const count = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? "" : "s"}`
