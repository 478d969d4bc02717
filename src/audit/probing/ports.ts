/** Finds where a service listens. Only this machine's loopback addresses are ever tried. */
import * as Effect from "effect/Effect"
import { readdirSync, readFileSync, readlinkSync } from "node:fs"
import { type AddressInfo, connect, createServer } from "node:net"

export const freePort: Effect.Effect<number> = Effect.async((resume) => {
  const server = createServer().listen(0, "127.0.0.1", () => {
    const { port } = server.address() as AddressInfo
    server.close(() => resume(Effect.succeed(port)))
  })
})

export const accepts = (origin: string): Effect.Effect<boolean> =>
  Effect.async((resume) => {
    const { hostname, port } = new URL(origin)
    const socket = connect({ host: hostname.replace(/^\[|\]$/g, ""), port: Number(port || 80) })
    const end = (result: boolean) => () => (socket.destroy(), resume(Effect.succeed(result)))
    socket.once("connect", end(true)).once("error", end(false))
    return Effect.sync(() => socket.destroy())
  })

/** Processes and their descriptors come and go while they are being read. */
const orEmpty = <A>(read: () => ReadonlyArray<A>): ReadonlyArray<A> => {
  try {
    return read()
  } catch {
    return []
  }
}

/** The ports on which the processes of a group listen, from Linux's `/proc`. */
export const listeningPorts = (group: number): Array<number> => {
  const members = readdirSync("/proc").filter((pid) =>
    /^\d+$/.test(pid) &&
    orEmpty(() => readFileSync(`/proc/${pid}/stat`, "utf8").replace(/^.*\) /s, "").split(" "))[2] === String(group)
  )
  const sockets = new Set(
    members.flatMap((pid) =>
      orEmpty(() => readdirSync(`/proc/${pid}/fd`)).flatMap((fd) =>
        orEmpty(() => [readlinkSync(`/proc/${pid}/fd/${fd}`)])
      )
    )
  )
  return ["tcp", "tcp6"]
    .flatMap((table) => orEmpty(() => readFileSync(`/proc/net/${table}`, "utf8").split("\n")))
    .map((row) => row.trim().split(/\s+/))
    .filter((columns) => columns[3] === "0A" && sockets.has(`socket:[${columns[9]}]`))
    .map((columns) => parseInt(columns[1]!.split(":")[1]!, 16))
}
