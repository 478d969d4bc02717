/** What one process remembers about its work on one store. */
import { globalValue } from "effect/GlobalValue"
import type { Channel, Presence, Service } from "../../store/Store.js"

export class Host {
  /** Whether this process has made sure that a new store is marked as indexed. */
  hasCheckedIndex = false
  private hasSuspect = false
  private readonly listeners = new Map<string, Set<() => void>>()
  /** The store's channel, until the first listener subscribes to it. */
  private channel: Channel | undefined

  constructor(channel: Channel | undefined) {
    this.channel = channel
  }

  /**
   * Work that was in flight at several crashes is a suspect. Suspects run one at a time, so that the next crash counts
   * against the right one. This returns the function that ends the turn, or undefined while another suspect has it.
   */
  admitSuspect(): (() => void) | undefined {
    if (this.hasSuspect) return undefined
    let isOver = false
    this.hasSuspect = true
    return () => {
      if (!isOver) this.hasSuspect = false
      isOver = true
    }
  }

  /**
   * Calls `wake` when there is news on a topic, which spares a waiter the time until its next poll. The topic is the id
   * of a run that was signalled, cancelled or has ended, or `dueWork`.
   */
  listen(topic: string, wake: () => void): () => void {
    this.channel?.subscribe((heard) => this.tell(heard))
    this.channel = undefined
    const wakes = this.listeners.get(topic) ?? new Set()
    this.listeners.set(topic, wakes.add(wake))
    return () => {
      if (wakes.delete(wake) && wakes.size === 0) this.listeners.delete(topic)
    }
  }

  tell(topic: string): void {
    this.listeners.get(topic)?.forEach((wake) => wake())
  }
}

/** The topic that workers listen to. No run has this id. */
export const dueWork = ""

const hosts = globalValue("effect-resilience/hosts", () => new WeakMap<Presence, Host>())

/** A store is known by its presence, which a wrapper around the store keeps. */
export const hostOf = ({ channel, presence }: Service): Host => {
  if (!hosts.has(presence)) hosts.set(presence, new Host(channel))
  return hosts.get(presence)!
}

/** Tells this process, and the others too if the store has a channel. */
export const broadcast = (store: Service, topic: string): void => {
  hostOf(store).tell(topic)
  store.channel?.publish(topic)
}

/** Whether work that has crashed this many times must run alone. It gets two tries alone before it is parked. */
export const isSuspect = (crashes: number, maxCrashes: number): boolean => crashes >= Math.max(1, maxCrashes - 2)
