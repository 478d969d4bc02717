/** How long a target that is avoided is left alone after it has failed this many probes: 1 s, tripling to a minute. */
export const probePauseMillis = (probes: number): number => Math.min(60_000, 1000 * 3 ** probes)
