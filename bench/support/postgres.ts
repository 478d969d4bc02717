/** A PostgreSQL server with its default settings, in a temporary folder. */
import { execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs"
import { type AddressInfo, createServer } from "node:net"
import { tmpdir } from "node:os"
import { delimiter, join } from "node:path"

const debian = "/usr/lib/postgresql"

const freePort = async (): Promise<number> => {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address() as AddressInfo
  await once(server.close(), "close")
  return port
}

/** Hands `use` the server's URL. */
export const withPostgres = async (use: (url: string) => Promise<void>): Promise<void> => {
  const folders = [
    ...(process.env.PATH ?? "").split(delimiter),
    ...existsSync(debian) ? readdirSync(debian).map((version) => join(debian, version, "bin")) : []
  ]
  const bin = folders.find((folder) => existsSync(join(folder, "initdb")))
  if (bin === undefined) throw new Error("This benchmark needs PostgreSQL's initdb on the PATH")
  const [cwd, port] = [mkdtempSync(join(tmpdir(), "bench-")), await freePort()]
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : undefined
  if (user) chownSync(cwd, user.uid, user.gid)
  execFileSync(join(bin, "initdb"), ["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C"], {
    ...user,
    cwd
  })
  const server = spawn(join(bin, "postgres"), ["-D", "data", "-p", String(port), "-h", "127.0.0.1", "-k", cwd], {
    ...user,
    cwd
  })
  const closed = once(server, "close")
  try {
    await new Promise<void>((resolve, reject) => {
      server.stderr.on("data", (text) => String(text).includes("ready to accept connections") && resolve())
      void closed.then(() => reject(new Error("PostgreSQL did not start")))
    })
    await use(`postgres://postgres@127.0.0.1:${port}/postgres`)
  } finally {
    server.kill("SIGINT")
    await closed
    rmSync(cwd, { recursive: true })
  }
}
