/** Puts a target second once its hedges keep beating it, and probes it until it answers first again. */
import type { Condition, Guard, Permit, Rejected, Request } from "../engine/guard.js"
import { notSent, unavailable } from "../engine/rejection.js"
import { probePauseMillis } from "./probing.js"

/** Losses in a row that make a target slow. */
const neededLosses = 5

export class SlownessGuard implements Guard {
  private losses = 0
  private probes = 0
  private probeAt = -Infinity

  private readonly permit: Permit = {
    onSend: (now) => {
      if (this.isSlow && now >= this.probeAt) this.probeAt = now + probePauseMillis(++this.probes)
      return undefined
    },
    onContent: () => void this.recover(),
    release: (outcome, now) => {
      if (outcome._tag === "Succeeded") this.recover()
      else if (outcome._tag !== "Unsent" && outcome.overtaken && ++this.losses === neededLosses) {
        this.probeAt = now + probePauseMillis(0)
      }
    }
  }

  private get isSlow(): boolean {
    return this.losses >= neededLosses
  }

  check(request: Request, now: number): Rejected | undefined {
    if (!this.isSlow || now >= this.probeAt || !(request.hasAlternative || request.isHedge)) return undefined
    const why = `its hedges have beaten it ${neededLosses} times in a row, so it goes second.`
    return unavailable(() => notSent(request, "Shed", why, this.probeAt - now))
  }

  acquire(): Permit {
    return this.permit
  }

  condition(): Condition | undefined {
    return this.isSlow ? { state: "Slow", until: this.probeAt } : undefined
  }

  private recover(): void {
    this.losses = this.probes = 0
  }
}
