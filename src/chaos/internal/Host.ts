/** One simulated host, and the outages that it is having. */
import { secretsOf } from "../../http/secrets.js"
import { count, roughly } from "../../util/words.js"
import * as Capacity from "../Capacity.js"
import * as Fault from "../Fault.js"
import type { Fate, HttpFault } from "../plan.js"
import type { Request } from "../request.js"

/** What a host does with one request. */
export interface Treatment {
  readonly fault: Fault.Fault
  /** Whether the fault is aimed at the request's tenant alone. */
  readonly aimed: boolean
  /** For the timeline. */
  readonly remark: string
  /** The planned fault that begins with this request. */
  readonly begins?: HttpFault
}

interface Outage {
  readonly planned: HttpFault
  readonly until: number
  readonly script: (request: Request) => Fault.Fault
}

/** How long an answer takes while a host has only so many slots. */
const busyLatencyMillis = 1000

/** Vendors count a quota by key. */
const quotaByKey = (limit: number): Outage["script"] => {
  const quotas = new Map<string, Outage["script"]>()
  return (request) => {
    const key = secretsOf(request).join()
    if (!quotas.has(key)) quotas.set(key, Capacity.quota({ limit }))
    return quotas.get(key)!(request)
  }
}

const scriptOf = ({ fault, quota, slots }: HttpFault): Outage["script"] =>
  slots !== undefined
    ? Capacity.slots({ slots, latency: busyLatencyMillis, refusal: fault })
    : quota !== undefined
    ? quotaByKey(quota)
    : () => fault

const nameOf = ({ quota, slots, tenant }: HttpFault): string =>
  slots !== undefined
    ? `a limit of ${count(slots, "slot")}`
    : quota !== undefined
    ? `a quota of ${quota} a minute`
    : tenant === undefined
    ? "outage"
    : `outage for ${tenant}`

const healthy: Treatment = { fault: Fault.ok, aimed: false, remark: "" }

export class Host {
  private sent = 0
  private outages: ReadonlyArray<Outage> = []
  private readonly name: string
  private readonly fate: Fate

  constructor(name: string, fate: Fate) {
    this.name = name
    this.fate = fate
  }

  treat(request: Request, tenant: string | undefined): Treatment {
    const number = this.sent++
    const reaches = (planned: HttpFault): boolean => planned.tenant === undefined || planned.tenant === tenant
    const under = ({ planned, script }: Outage, remark: string): Treatment =>
      reaches(planned) ? { fault: script(request), aimed: planned.tenant !== undefined, remark } : healthy

    this.outages = this.outages.filter(({ until }) => request.at < until)
    const running = this.outages.find(({ planned }) => reaches(planned))
    if (running !== undefined) return under(running, ` (${nameOf(running.planned)})`)

    const planned = this.fate.request(this.name, number, tenant)
    if (planned === undefined) return healthy
    const { forMillis } = planned
    const outage = { planned, until: request.at + (forMillis ?? 0), script: scriptOf(planned) }
    this.outages = [...this.outages, outage]
    const name = nameOf(planned)
    const remark = forMillis === undefined
      ? ""
      : name === "outage"
      ? ` (an outage of ${roughly(forMillis)} begins)`
      : ` (${name} begins, and lasts ${roughly(forMillis)})`
    return { ...under(outage, remark), begins: planned }
  }
}
