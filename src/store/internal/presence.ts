/** Whether a process on this machine is dead. Any back end that runs on Node can use it. */
import * as Effect from "effect/Effect"
import { readFileSync, readlinkSync } from "node:fs"
import { hostname } from "node:os"
import type { Presence } from "../Store.js"

const orEmpty = (read: () => string): string => {
  try {
    return read().trim()
  } catch {
    return ""
  }
}

/** Fields 3 and 22 of `/proc/<pid>/stat`, counted past the command name, which may hold spaces. Empty off Linux. */
const inspect = (pid: number): { readonly state: string; readonly started: string } => {
  const stat = orEmpty(() => readFileSync(`/proc/${pid}/stat`, "utf8"))
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ")
  return { state: fields[0] ?? "", started: fields[19] ?? "" }
}

const isDead = (pid: number, started: string): boolean => {
  try {
    process.kill(pid, 0)
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ESRCH") return true
  }
  // The id is in use, but perhaps by a corpse that nobody has reaped, or by a later process.
  const now = inspect(pid)
  return now.state === "Z" || (now.started !== "" && started !== "" && now.started !== started)
}

let terminated = false

/**
 * Listens for SIGTERM only beside a listener of the program's own, such as `runMain`'s. A lone listener would keep the
 * signal from ending the process.
 */
const isStopping = (): boolean => {
  const listeners = process.listeners("SIGTERM")
  if (terminated || listeners.length === 0 || listeners.includes(onSignal)) return terminated
  process.prependOnceListener("SIGTERM", onSignal)
  return false
}

/** The program may have removed its listener since, and then the signal must do what it does by default. */
const onSignal = (): void => {
  terminated = true
  if (process.listenerCount("SIGTERM") === 0) process.kill(process.pid, "SIGTERM")
}

/** A process is named `<pid>:<start time>@<machine>`. A pid means something only in its own boot and container. */
export const processPresence: Effect.Effect<Presence> = Effect.sync(() => {
  const machine = [
    hostname(),
    orEmpty(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8")),
    orEmpty(() => readlinkSync("/proc/self/ns/pid"))
  ].join("/")
  return {
    self: `${process.pid}:${inspect(process.pid).started}@${machine}`,
    isStopping,
    isGone: (name) =>
      Effect.sync(() => {
        const [, pid, started = "", where] = /^([1-9]\d*):(\d*)@(.*)$/.exec(name) ?? []
        return where === machine && isDead(Number(pid), started)
      })
  }
})
