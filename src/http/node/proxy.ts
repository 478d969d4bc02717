/** Chooses the proxy for a URL from the environment's variables, as curl does. */
import { BlockList, isIP } from "node:net"

type Environment = Readonly<Record<string, string | undefined>>

/** The lower-case variable wins, and an empty one counts as unset. */
const variable = (environment: Environment, name: string): string | undefined =>
  environment[name]?.trim() || environment[name.toUpperCase()]?.trim() || undefined

const bareHost = (host: string): string => host.replace(/^\[|\]$|\.$/g, "").toLowerCase()

const inRange = (host: string, network: string, bits: string | undefined): boolean => {
  const version = isIP(network)
  const [family, most] = version === 4 ? ["ipv4", 32] as const : ["ipv6", 128] as const
  if (version !== isIP(host) || Number(bits ?? most) > most) return false
  const range = new BlockList()
  range.addSubnet(network, Number(bits ?? most), family)
  return range.check(host, family)
}

/** An entry of `NO_PROXY` is `*`, a domain with its subdomains, an address or a CIDR range, and may end in a port. */
const matches = (entry: string, url: URL): boolean => {
  const [, name = entry, port] = isIP(entry) ? [] : /^(.+):(\d+)$/.exec(entry) ?? []
  if (port !== undefined && port !== (url.port || (url.protocol === "https:" ? "443" : "80"))) return false
  const [, network = name, bits] = /^(.+)\/(\d+)$/.exec(name) ?? []
  const [host, pattern] = [bareHost(url.hostname), bareHost(network).replace(/^\*?\./, "")]
  if (isIP(pattern)) return inRange(host, pattern, bits)
  return pattern === "*" || (!isIP(host) && (host === pattern || host.endsWith(`.${pattern}`)))
}

/** A proxy with no scheme speaks HTTP, by default on port 1080. The error leaves out the value, for its password. */
const parse = (name: string, value: string): URL => {
  const address = value.includes("://")
    ? value
    : `http://${value.replace(/\/$/, "")}${/:\d+\/?$/.test(value) ? "" : ":1080"}`
  if (URL.canParse(address) && /^(?:https?|socks5?):\/\//i.test(address)) return new URL(address)
  throw Object.assign(
    new TypeError(`${name.toUpperCase()} must be host:port, or an http://, https:// or socks5:// URL`),
    { code: "ERR_INVALID_URL" }
  )
}

/** Reads the variables once. The function gives a URL's proxy, or undefined to connect directly. */
export const proxiesFrom = (environment: Environment): (url: URL) => URL | undefined => {
  const exempt = variable(environment, "no_proxy")?.split(/[,\s]+/).filter(Boolean) ?? []
  const [secure, plain] = [["https_proxy", "http_proxy", "all_proxy"], ["http_proxy", "all_proxy"]].map((names) =>
    names.map((name) => ({ name, value: variable(environment, name) })).find(({ value }) => value !== undefined)
  )
  return (url) => {
    const proxy = url.protocol === "https:" ? secure : plain
    return proxy === undefined || exempt.some((entry) => matches(entry, url))
      ? undefined
      : parse(proxy.name, proxy.value!)
  }
}

/** As curl does, it takes a `%` that starts no escape for itself. */
const bytesOf = (escaped: string): Buffer =>
  Buffer.from(escaped.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16))), "latin1")

/** The `Proxy-Authorization` value for the user and password in a proxy's URL. */
export const authorizationFor = ({ password, username }: URL): string | undefined =>
  username === "" && password === ""
    ? undefined
    : `Basic ${bytesOf(`${username}:${password}`).toString("base64")}`
