/** How busy a target is and how fast it answers. It only measures: `balance.ts` chooses, and `blame.ts` judges. */
export class Load {
  inFlight = 0
  /** A moving average of the time to an answer, or to a stream's first content. Undefined until there is one. */
  latencyMillis: number | undefined
  /** How long the last request had run when it ended with no answer, if none has been answered since. */
  unansweredMillis = 0
  /** Requests in a row that failed. */
  failures = 0
  /** How many calls have come to its pool since it was last chosen. */
  passedOver = 0
  /** How many idle connections there may be: the most requests that were in flight together, less those found dead. */
  idleConnections = 0
  /** Requests in a row that a caller's deadline ended before they were answered. */
  silences = 0

  onSend(): void {
    this.inFlight++
    this.passedOver = 0
  }

  onAnswer(millis: number): void {
    this.latencyMillis = this.latencyMillis === undefined ? millis : 0.7 * this.latencyMillis + 0.3 * millis
    this.idleConnections = Math.max(this.idleConnections, this.inFlight)
    this.silences = this.unansweredMillis = this.failures = 0
  }

  /** A request that timed out, was overtaken or was given up would have taken at least this long. */
  onUnanswered(millis: number): void {
    this.unansweredMillis = millis
  }

  onFailure(): void {
    this.failures++
  }

  onEnd(): void {
    this.inFlight--
  }
}
