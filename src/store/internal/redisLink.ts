/** One connection to Redis, which is replaced when it closes, goes silent or leads to a server that was demoted. */
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { createClient } from "redis"
import { at, text } from "../../util/read.js"
import type { StoreError } from "../Store.js"
import { attempt } from "./server.js"

const create = (url: string) =>
  createClient({ url, disableOfflineQueue: true, socket: { reconnectStrategy: false } }).on("error", () => {})

type Client = ReturnType<typeof create>

interface Link {
  readonly client: Client
  readonly ready: Promise<unknown>
}

export type Send = <A>(command: (client: Client) => Promise<A>) => Effect.Effect<A, StoreError>

/** A new connection may reach the new primary, through DNS or a proxy. */
const isDemoted = (error: unknown): boolean => /\b(?:READONLY|MASTERDOWN)\b/.test(text(at(error, "message")) ?? "")

export const connect = (url: string): Effect.Effect<Send, never, Scope> =>
  Effect.suspend(() => {
    let current: Link | undefined
    let isClosed = false

    const drop = (link: Link | undefined): void => {
      if (current === link) current = undefined
      if (link?.client.isOpen) link.client.destroy()
    }

    const open = (): Link => {
      const client = create(url)
      const ready = client.connect()
      // A command that is given up before it begins never awaits this, and a refusal would then end the process.
      ready.catch(() => {})
      return { client, ready }
    }

    const send: Send = (command) =>
      Effect.suspend(() => {
        if (!isClosed && current?.client.isOpen !== true) current = open()
        const link = current
        const run = async () => {
          if (link === undefined) throw new Error("its Layer is closed")
          await link.ready.catch((error) => {
            drop(link)
            throw error
          })
          if (!link.client.isOpen) throw new Error("Socket closed unexpectedly")
          return command(link.client)
        }
        const sent = Effect.tryPromise({
          try: run,
          catch: (error) => {
            if (isDemoted(error)) drop(link)
            return error
          }
        })
        return attempt("Redis", /^OOM|MISCONF/)(sent, () => drop(link))
      })

    const close = Effect.sync(() => {
      isClosed = true
      drop(current)
    })
    return Effect.as(Effect.addFinalizer(() => close), send)
  })
