/** Decides which failures are held against a target. */
import type { Failure } from "../../failure/Failure.js"
import { statedMillis } from "./backoff.js"
import type { Load } from "./Load.js"

/** Whether one of our own guards, further in, rejected the request. */
export const isRejection = ({ reason }: Failure): boolean => reason === "Shed" || reason === "CircuitOpen"

/** Whether one of the caller's own ceilings on spend refused the call. That says nothing about any target. */
export const isOverspend = ({ code }: Failure): boolean => code === "SpendLimit"

/** Whether a failure says that the target is unwell. A throttle with a stated wait is handled by that wait. */
export const isOutage = (failure: Failure): boolean =>
  failure._tag === "Transient" && !isRejection(failure) &&
  !(failure.reason === "RateLimited" && statedMillis(failure) !== undefined)

/** Whether the target refuses the key, the account, the model or the URL, and so would refuse any request to them. */
export const isAccountFailure = ({ reason, status }: Failure): boolean =>
  reason === "Auth" || reason === "Forbidden" || reason === "QuotaExhausted" || reason === "ModelNotFound" ||
  (reason === "InvalidRequest" && status === 404)

/** Whether the request or its answer is at fault, as far as one failure can tell. */
export const isRequestFailure = (failure: Failure): boolean =>
  failure._tag !== "Transient" && !isAccountFailure(failure)

const resets: ReadonlyArray<string | undefined> = ["ECONNRESET", "EPIPE", "UND_ERR_SOCKET"]

/**
 * Whether a request that got no response may have been written to a connection that had died while it was idle. No
 * client tells us, so as many resets are excused as there can be idle connections. This uses one of them up.
 */
export const takeStaleConnection = (load: Load, { code, reason }: Failure): boolean => {
  if (reason !== "Network" || !resets.includes(code) || load.idleConnections === 0) return false
  load.idleConnections--
  return true
}

/** A target that has never answered is given this long before its silence counts. */
const fairTrialMillis = 1000

/**
 * Whether a request that its caller's deadline ended shows the target to be silent. The deadline may simply be too
 * short, so the target must have had twice its usual time, and the request before must have ended in the same way.
 */
export const isSilence = (load: Load, waitedMillis: number, hasAlternative: boolean): boolean => {
  const enoughMillis = load.latencyMillis === undefined ? hasAlternative ? 0 : fairTrialMillis : 2 * load.latencyMillis
  return waitedMillis >= enoughMillis && load.silences++ > 0
}
