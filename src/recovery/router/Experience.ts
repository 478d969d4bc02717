/** What this process has seen of each kind of failure: how long recovery took, and what worked. */
import { keepRecent } from "../../util/recent.js"
import type { Odds, Strategy } from "./decision.js"

const maxKinds = 1000
const maxCalls = 10_000

/** Fewer trials than this prove nothing. */
const minTrials = 5

/** A mean that forgets, so that it follows a provider that changes. */
const blend = (mean: number, value: number, samples: number): number => mean + (value - mean) / Math.min(samples, 50)

interface Kind {
  recoveries: number
  recoveryMillis: number
  readonly strategies: Map<Strategy, { trials: number; chance: number; costMillis: number }>
}

interface Bet {
  readonly fingerprint: string
  readonly strategy: Strategy
  readonly at: number
}

interface Call {
  readonly failedAt: Map<string, number>
  bets: Array<Bet>
}

/** A retry is judged by the next attempt, and a move to another provider by how the call ends. */
const isMove = ({ strategy }: Bet): boolean => strategy === "fallback_chain" || strategy === "degrade"

export class Experience {
  private readonly kinds = new Map<string, Kind>()
  private readonly calls = new Map<number, Call>()

  recoveryMillis(fingerprint: string): number | undefined {
    const kind = this.kinds.get(fingerprint)
    return kind?.recoveries ? Math.round(kind.recoveryMillis) : undefined
  }

  odds(fingerprint: string): Partial<Record<Strategy, Odds>> {
    return Object.fromEntries(
      [...this.kinds.get(fingerprint)?.strategies ?? []].filter(([, { trials }]) => trials >= minTrials)
    )
  }

  failed(callId: number, fingerprint: string, strategy: Strategy, now: number): void {
    const call = keepRecent(this.calls, callId, this.calls.get(callId) ?? { failedAt: new Map(), bets: [] }, maxCalls)
    const over = strategy === "dead_letter"
    for (const bet of call.bets) if (over || !isMove(bet)) this.settle(bet, false, now)
    call.bets = [...call.bets.filter(isMove), { fingerprint, strategy, at: now }]
    if (!call.failedAt.has(fingerprint) && call.failedAt.size < 16) call.failedAt.set(fingerprint, now)
    if (over) this.calls.delete(callId)
  }

  succeeded(callId: number, now: number): void {
    const call = this.calls.get(callId)
    if (call === undefined) return
    this.calls.delete(callId)
    for (const bet of call.bets) this.settle(bet, true, now)
    for (const [fingerprint, at] of call.failedAt) {
      const kind = this.kind(fingerprint)
      kind.recoveryMillis = blend(kind.recoveryMillis, now - at, ++kind.recoveries)
    }
  }

  private kind(fingerprint: string): Kind {
    const kind = this.kinds.get(fingerprint) ?? { recoveries: 0, recoveryMillis: 0, strategies: new Map() }
    return keepRecent(this.kinds, fingerprint, kind, maxKinds)
  }

  private settle({ at, fingerprint, strategy }: Bet, worked: boolean, now: number): void {
    const { strategies } = this.kind(fingerprint)
    const { chance = 0, costMillis = 0, trials = 0 } = strategies.get(strategy) ?? {}
    strategies.set(strategy, {
      trials: trials + 1,
      chance: blend(chance, worked ? 1 : 0, trials + 1),
      costMillis: blend(costMillis, now - at, trials + 1)
    })
  }
}
