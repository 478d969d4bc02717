/** Decides how long is too long, from a fixed delay or from recent latencies. */
import * as check from "../../util/check.js"
import type * as Hedge from "../Hedge.js"

const maxSamples = 200
const minSamples = 20

export class HedgeCore {
  readonly to: Hedge.Options["to"]
  /** Undefined while there are too few samples and no fixed delay. */
  delayMillis: number | undefined
  private readonly quantile: number | undefined
  private readonly samples: Array<number> = []
  private seen = 0

  constructor(options: Hedge.Options) {
    const { delay, quantile, to } = check.known("hedge", options, ["delay", "quantile", "to"])
    if (delay === undefined && quantile === undefined) check.reject("hedge", "given a delay or a quantile", options)
    this.delayMillis = delay === undefined ? undefined : check.delay("hedge.delay", delay)
    this.quantile = quantile === undefined ? undefined : check.between("hedge.quantile", quantile, 0.5, 0.999)
    this.to = to === undefined ? undefined : check.oneOf("hedge.to", to, ["same", "next"])
  }

  observe(millis: number): void {
    if (this.quantile === undefined) return
    this.samples[this.seen++ % maxSamples] = millis
    if (this.seen < minSamples || this.seen % 10 !== 0) return
    this.delayMillis = this.samples.toSorted((a, b) => a - b)[Math.ceil(this.quantile * this.samples.length) - 1]
  }
}
