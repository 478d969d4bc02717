/** The transport's connection pools, direct and through proxies. */
import { isIP } from "node:net"
import { Agent, type Dispatcher, ProxyAgent } from "undici"
import { authorizationFor, proxiesFrom } from "./proxy.js"
import type { Receiver } from "./Receiver.js"

/** A finished stream's body has this long to end, which frees its connection. After that the socket is closed. */
const drainMillis = 1000

/** For this long after a stream has finished, a request waits for its connection, which is cheaper than a handshake. */
const reuseMillis = 100

export interface Outgoing {
  readonly url: URL
  readonly method: string
  readonly headers: Readonly<Record<string, string>>
  readonly body: NonNullable<Dispatcher.DispatchOptions["body"]> | null
  readonly connectMillis: number
}

/** A connection that is about to be free. */
interface Draining {
  /** Sends the one request that waits for it. */
  next?: (() => void) | undefined
}

export class Connections {
  private readonly proxyFor = proxiesFrom(process.env)
  private readonly agents = new Map<string, Dispatcher>()
  /** By origin, those that no request waits for yet. */
  private readonly draining = new Map<string, Set<Draining>>()

  /** Sends a request. Every error goes to the receiver. */
  dispatch(request: Outgoing, receiver: Receiver): void {
    const send = (): void => {
      try {
        this.send(request, receiver)
      } catch (error) {
        receiver.onResponseError(undefined, error)
      }
    }
    const soonFree = this.draining.get(request.url.origin)
    const [connection] = soonFree === undefined || this.hasFree(request) ? [] : soonFree
    if (connection === undefined) return send()
    connection.next = send
    soonFree?.delete(connection)
  }

  /** Lets the body of a finished stream end, so that its connection can serve again. */
  drain({ origin }: URL, receiver: Receiver): void {
    const connection: Draining = {}
    const soonFree = this.draining.get(origin) ?? new Set()
    const release = (): void => {
      soonFree.delete(connection)
      if (soonFree.size === 0 && this.draining.get(origin) === soonFree) this.draining.delete(origin)
      connection.next?.()
      connection.next = undefined
    }
    this.draining.set(origin, soonFree.add(connection))
    const timers = [setTimeout(release, reuseMillis), setTimeout(() => receiver.close(), drainMillis)]
    receiver.drain(() => {
      timers.forEach(clearTimeout)
      // undici frees the connection in the turn after the body's end.
      setImmediate(() => setImmediate(release))
    })
  }

  destroy(): Promise<unknown> {
    return Promise.all(Array.from(this.agents.values(), (agent) => agent.destroy()))
  }

  private hasFree({ connectMillis, url }: Outgoing): boolean {
    const stats = (this.agents.get(`${connectMillis} `) as Agent | undefined)?.stats[url.origin]
    return stats !== undefined && "free" in stats && stats.free > 0
  }

  private send({ body, connectMillis, headers, method, url }: Outgoing, receiver: Receiver): void {
    const proxy = this.proxyFor(url)
    const path = url.pathname + url.search
    if (proxy === undefined || url.protocol === "https:" || proxy.protocol.startsWith("socks")) {
      this.agent(connectMillis, proxy).dispatch({ origin: url.origin, path, method, headers, body }, receiver)
      return
    }
    // Plain HTTP needs no tunnel, and many proxies allow CONNECT only to port 443.
    const authorization = authorizationFor(proxy)
    this.agent(connectMillis).dispatch({
      origin: proxy.origin,
      path: url.origin + path,
      method,
      headers: { host: url.host, ...authorization && { "proxy-authorization": authorization }, ...headers },
      body,
      ...!isIP(proxy.hostname) && { servername: proxy.hostname }
    }, receiver)
  }

  /** undici's limit on connecting belongs to its agent. It is set just past ours, and closes an abandoned handshake. */
  private agent(connectMillis: number, tunnel?: URL): Dispatcher {
    const key = `${connectMillis} ${tunnel?.href ?? ""}`
    const known = this.agents.get(key)
    if (known !== undefined) return known
    const connect = { timeout: connectMillis < 2 ** 30 ? connectMillis + 500 : 0 }
    const limits = { headersTimeout: 0, bodyTimeout: 0 }
    const token = tunnel && authorizationFor(tunnel)
    const agent = tunnel === undefined
      ? new Agent({ ...limits, connect })
      : new ProxyAgent({ ...limits, uri: tunnel.href, proxyTls: connect, requestTls: connect, ...token && { token } })
    this.agents.set(key, agent)
    return agent
  }
}
