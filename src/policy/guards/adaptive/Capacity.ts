/**
 * Learns how many requests a provider can take at once. Only refusals lower the limit. Latency never does, since a
 * model's follows the length of its answer.
 *
 * A limit that is too low costs a batch only time, so a few refusals set it. When calls arrive faster than they end, it
 * costs them their answers, and so it then holds only if the wall is proven.
 */
import { FailureRate, type Sent } from "./FailureRate.js"
import { Wall } from "./Wall.js"

export interface Refusal {
  /** Whether it was a 429, which is seldom chance. */
  readonly isThrottle: boolean
  readonly statedMillis: number | undefined
  readonly tookMillis: number
}

/** The limit is forgotten after this long without a wall or a call that had to wait. */
const memoryMillis = 30_000

const firstPauseMillis = 200
const maxPauseMillis = 10_000

/** A probe that draws a stated wait holds every caller, so it is worth trying far less often. */
const statedPauseMillis = (statedMillis: number, walls: number, limit: number): number =>
  statedMillis + Math.min(60_000, statedMillis * Math.min(8, limit) * 4 ** (walls - 1))

export class Capacity {
  limit = Infinity
  inFlight = 0
  sent = 0
  /** The limit at the last wall. A request beyond it is a probe. */
  proven = Infinity
  /** When the limit may next be raised. */
  growsAt = Infinity
  private step = 1
  /** Refusals that chance can explain. Each request adds a little, each refusal takes one, and an overdraft is a wall. */
  private balance = 2
  /** Walls in a row at about the same limit. */
  private walls = 0
  /** How many requests had been sent at the last wall. Refusals of those belong to the same burst. */
  private sentAtWall = 0
  private refusals = 0
  private refusalMillis = 0
  private neededAt = -Infinity
  private longWaitUntil = -Infinity
  private grewAt = -Infinity
  private pressedAt = -Infinity
  private readonly chance = new FailureRate()
  private readonly wall = new Wall()

  onSend(now: number): Sent {
    const { rate } = this.chance
    this.balance = Math.min(2 + rate * (20 + this.inFlight), this.balance + rate + 0.15)
    const sent = { place: this.sent++, level: ++this.inFlight, refusalsBefore: this.refusals }
    this.wall.onSend(sent, now)
    return sent
  }

  /** Hears that calls pile up behind the limit, or give up there. */
  onPressure(now: number): void {
    this.pressedAt = now
    this.hurryIfInDoubt(now)
  }

  /** Whether the limit was met with nothing in flight. It then only paces the return from an outage or a stated wait. */
  get isSlowStart(): boolean {
    return this.walls === 0
  }

  onAnswer(sent: Sent, now: number): void {
    this.onOther(sent, now)
    this.chance.onAnswer(sent)
    if (sent.place < this.sentAtWall) return
    // An answer during a long stated wait shows that the refusal was one request's own.
    if (now < this.longWaitUntil) this.forget()
    else if (this.isSlowStart && this.step === 1) {
      this.growsAt = Math.min(this.growsAt, this.limit === Infinity ? Infinity : now)
    }
  }

  /** The request ended in a way that says nothing about capacity. */
  onOther(sent: Sent, now: number): void {
    this.wall.onEnd(sent, this.inFlight--, now)
    this.hurryIfInDoubt(now)
  }

  onRefusal(sent: Sent, { isThrottle, statedMillis, tookMillis }: Refusal, now: number): void {
    this.inFlight--
    // What the provider was working on when it refused. Some of that may have ended while the refusal was on its way.
    const working = Math.max(this.inFlight, sent.level - 1 - (this.refusals++ - sent.refusalsBefore))
    this.chance.onRefusal(sent, isThrottle)
    this.refusalMillis = this.refusalMillis === 0 ? tookMillis : 0.7 * this.refusalMillis + 0.3 * tookMillis
    this.wall.onRefusal(sent, { held: working, inFlight: this.inFlight + 1, statedMillis, tookMillis }, now)
    if (this.hurryIfInDoubt(now)) return
    // Where chance is no explanation, a stated wait or a 429 at the limit needs no second witness.
    const isPlain = this.chance.rate <= 0.02 &&
      (statedMillis !== undefined || (isThrottle && sent.level >= this.proven))
    if (--this.balance >= 0 && !isPlain) return
    this.balance = Math.max(0, this.balance)
    const limit = Math.max(1, Math.min(this.limit, working))
    if (sent.place >= this.sentAtWall) {
      this.walls = Math.abs(limit - this.proven) <= 1 + limit / 4 ? this.walls + 1 : 1
      this.sentAtWall = this.sent
    }
    // With nothing else in flight the provider is down or throttling, not full, so the limit grows as soon as it may.
    if (working === 0) this.walls = 0
    this.limit = this.proven = limit
    this.step = 1
    this.neededAt = now
    this.longWaitUntil = statedMillis !== undefined && statedMillis >= 60_000 ? now + statedMillis : -Infinity
    this.growsAt = now + this.pauseMillis(statedMillis)
  }

  /** Raises the limit if it is time to. Call it when a request finds no room. */
  grow(now: number): void {
    this.neededAt = now
    if (now < this.growsAt) return
    this.limit += this.step
    this.step *= 2
    this.grewAt = now
    this.growsAt = now + this.stepMillis
  }

  /** Call it only while no request waits. */
  forgetIfUnneeded(now: number): void {
    if (
      this.limit < Infinity &&
      now >= Math.max(this.neededAt + memoryMillis, this.growsAt + (this.isSlowStart ? 1000 : 0))
    ) this.forget()
  }

  /** The refusals of one step must be back before the next. */
  private get stepMillis(): number {
    return Math.min(this.isSlowStart ? 200 : 2000, Math.max(50, 2 * this.refusalMillis))
  }

  /** Under pressure, the limit grows without pause until the wall is proven. Returns whether it does. */
  private hurryIfInDoubt(now: number): boolean {
    if (now - this.pressedAt > memoryMillis || this.wall.isProven) return false
    if (this.limit < Infinity) this.growsAt = Math.min(this.growsAt, Math.max(now, this.grewAt + this.stepMillis))
    this.walls = Math.min(this.walls, 1)
    return true
  }

  private forget(): void {
    this.longWaitUntil = -Infinity
    this.limit = this.proven = this.growsAt = Infinity
    this.walls = this.refusalMillis = 0
  }

  private pauseMillis(statedMillis: number | undefined): number {
    if (this.walls === 0) return statedMillis ?? firstPauseMillis
    return statedMillis === undefined
      ? Math.min(maxPauseMillis, firstPauseMillis * 2 ** (this.walls - 1))
      : statedPauseMillis(statedMillis, this.walls, this.limit)
  }
}
