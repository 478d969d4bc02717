/** Decides how long is too long, from a fixed delay or from the latencies that it hears of as a guard. */
import type * as Duration from "effect/Duration"
import * as check from "../../util/check.js"
import type { Guard, Permit } from "../engine/guard.js"
import type { Hedging } from "../engine/settings.js"

/**
 * When to send the second request, and where. Give `delay`, `quantile` or both.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** A fixed wait. Beside `quantile`, it holds until there are 20 samples. */
  readonly delay?: Duration.DurationInput | undefined
  /** Wait for this quantile of the last 200 latencies, from 0.5 to 0.999. A stream's is to its first content. */
  readonly quantile?: number | undefined
  /** Default: the next provider if there is one, and otherwise the same. */
  readonly to?: "same" | "next" | undefined
  /** The dependency, as messages and events name it when the hedge is used on its own. */
  readonly name?: string | undefined
}

const maxSamples = 200
const minSamples = 20

export class HedgeGuard implements Guard, Hedging {
  readonly to: Options["to"]
  delayMillis: number | undefined
  private readonly quantile: number | undefined
  private readonly samples: Array<number> = []
  private seen = 0

  private readonly permit: Permit = {
    release: (outcome) => {
      if (outcome._tag === "Succeeded") return this.observe(outcome.latencyMillis)
      // Leaving a loser out would drag the quantile down, and counting all of its time would ratchet it up.
      const { delayMillis = Infinity } = this
      if (outcome._tag === "Cancelled" && outcome.latencyMillis >= delayMillis) this.observe(delayMillis)
    }
  }

  constructor(options: Options) {
    const { delay, quantile, to } = check.known("hedge", options, ["delay", "quantile", "to", "name"])
    if (delay === undefined && quantile === undefined) check.reject("hedge", "given a delay or a quantile", options)
    this.delayMillis = delay === undefined ? undefined : check.delay("hedge.delay", delay)
    this.quantile = quantile === undefined ? undefined : check.between("hedge.quantile", quantile, 0.5, 0.999)
    this.to = to === undefined ? undefined : check.oneOf("hedge.to", to, ["same", "next"])
  }

  acquire(): Permit {
    return this.permit
  }

  private observe(millis: number): void {
    if (this.quantile === undefined) return
    this.samples[this.seen++ % maxSamples] = millis
    if (this.seen < minSamples || this.seen % 10 !== 0) return
    this.delayMillis = this.samples.toSorted((a, b) => a - b)[Math.ceil(this.quantile * this.samples.length) - 1]
  }
}
