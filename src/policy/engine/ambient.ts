import { fiberLocal, fiberLocalSet } from "../../runtime/fiberLocal.js"
import type { Guard } from "./guard.js"

/** Guards that apply to every call in a program, wherever its policies were built. They run after a target's own. */
export const currentGuards = fiberLocalSet<Guard>("currentGuards")

/** Whom the calls are made for. Queues serve tenants in turn, and events name them. */
export const currentTenant = fiberLocal<string | undefined>("currentTenant", undefined)
