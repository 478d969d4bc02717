import { HttpClient } from "@effect/platform"
import { afterEach, describe, expect, it, vi } from "@effect/vitest"
import { Effect } from "effect"
import { NodeTransport } from "effect-resilience/node"
import { execFile, spawnSync } from "node:child_process"
import { createServer } from "node:http"
import { createServer as createSecureServer } from "node:https"
import { connect } from "node:net"
import { pipeline } from "node:stream"
import { proxiesFrom } from "../../../src/http/node/proxy.js"
import { listening } from "../../support/sockets.js"

const variables = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"].flatMap((name) => [name, name.toUpperCase()])

const get = (url, environment) =>
  Effect.suspend(() => {
    for (const name of variables) vi.stubEnv(name, environment[name])
    return Effect.provide(Effect.flatMap(HttpClient.get(url), ({ text }) => text), NodeTransport.layer)
  })

const curl = (url, environment) =>
  Effect.async((resume) => {
    const env = { PATH: process.env.PATH, ...environment }
    execFile("curl", ["-qs", url], { env }, (error, text) => resume(error ? Effect.die(error) : Effect.succeed(text)))
  })

/** The proxy answers by itself with what it was asked, and refuses to tunnel. */
const servers = Effect.gen(function*() {
  const proxy = yield* listening(
    createServer(({ headers, url }, response) =>
      response.end(`proxy ${url} ${headers.host} ${headers["proxy-authorization"]}`)
    )
      .on("connect", (_, socket) => socket.end("HTTP/1.1 403 No\r\n\r\n"))
  )
  const target = yield* listening(createServer((_, response) => response.end("direct")))
  return { proxy: `127.0.0.1:${proxy.port}`, host: `127.0.0.1:${target.port}` }
})

describe("NodeTransport's proxies", () => {
  afterEach(() => vi.unstubAllEnvs())

  it.scopedLive("asks the proxy for an http:// URL without CONNECT", () =>
    Effect.gen(function*() {
      const { host, proxy } = yield* servers
      expect(yield* get(`http://${host}/a?b=1`, { HTTP_PROXY: `me:p%40ss@${proxy}` })).toBe(
        `proxy http://${host}/a?b=1 ${host} Basic ${btoa("me:p@ss")}`
      )
    }))

  it.scopedLive.skipIf(spawnSync("curl", ["--version"]).status !== 0)(
    "takes the route that curl takes",
    () =>
      Effect.gen(function*() {
        const { host, proxy } = yield* servers
        const exempt = ["", "*", "127.0.0.1", "127.0.0.0/8", "10.0.0.0/8, 127.0.0.0/31", "127.0.0.2/32", "0.0.1", "::1"]
        for (const environment of [
          { http_proxy: proxy },
          { http_proxy: `http://me@${proxy}/` },
          { http_proxy: `http://me:100%@${proxy}` },
          { http_proxy: `http://me:%FFé@${proxy}` },
          { all_proxy: proxy },
          { https_proxy: proxy },
          { http_proxy: "", ALL_PROXY: proxy },
          { http_proxy: proxy, no_proxy: "", NO_PROXY: "127.0.0.1" },
          ...exempt.map((no_proxy) => ({ http_proxy: proxy, no_proxy }))
        ]) {
          const url = `http://${host}/path`
          expect([environment, yield* get(url, environment)]).toEqual([environment, yield* curl(url, environment)])
        }
      })
  )

  it.scopedLive.skipIf(spawnSync("openssl", ["version"]).status !== 0)(
    "tunnels to an https:// URL, checks its certificate, and shows the proxy's password to the proxy alone",
    () =>
      Effect.gen(function*() {
        const make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=target -keyout -"
        const pem = spawnSync("openssl", make.split(" ")).stdout
        const target = yield* listening(createSecureServer(
          { key: pem, cert: pem },
          ({ headers, url }, response) => response.end(`${url} ${headers["proxy-authorization"]}`)
        ))
        const tunnels = []
        const proxy = yield* listening(
          createServer().on("connect", ({ headers, url }, socket) => {
            tunnels.push([url, headers["proxy-authorization"]])
            socket.write("HTTP/1.1 200 OK\r\n\r\n")
            pipeline(socket, connect(target.port, "127.0.0.1"), socket, () => {})
          })
        )
        const host = `127.0.0.1:${target.port}`
        const call = get(`https://${host}/a`, { HTTPS_PROXY: `me:100%@127.0.0.1:${proxy.port}` })
        vi.stubEnv("NODE_TLS_REJECT_UNAUTHORIZED", "1")
        expect((yield* Effect.flip(call)).cause.code).toBe("DEPTH_ZERO_SELF_SIGNED_CERT")
        vi.stubEnv("NODE_TLS_REJECT_UNAUTHORIZED", "0")
        expect(yield* call).toBe("/a undefined")
        expect(tunnels).toEqual(Array(2).fill([host, `Basic ${btoa("me:100%")}`]))
      })
  )

  it.each([
    ["shop.test", "https://API.shop.test./", true],
    [".shop.test", "https://shop.test", true],
    ["*.shop.test", "https://a.shop.test", true],
    ["shop.test", "https://myshop.test", false],
    ["shop.test:443", "https://shop.test", true],
    ["shop.test:8443", "https://shop.test", false],
    ["10.0.0.0/8", "https://10.9.8.7", true],
    ["10.0.0.0/33", "https://10.0.0.0", false],
    ["10.0.0.0/8", "https://10.shop.test", false],
    ["fd00::/8", "https://[fd12::1]", true],
    ["fd00::/8", "https://[fe80::1]", false],
    ["0:0:0:0:0:0:0:1", "https://[::1]", true],
    ["[::1]:8443", "https://[::1]:8443", true]
  ])("with NO_PROXY=%s, %s is direct: %s", (NO_PROXY, url, direct) => {
    expect(proxiesFrom({ HTTPS_PROXY: "proxy.test", NO_PROXY })(new URL(url))?.href).toBe(
      direct ? undefined : "http://proxy.test:1080/"
    )
  })

  it.scopedLive("names a variable that holds no proxy, without its password", () =>
    Effect.gen(function*() {
      const { host } = yield* servers
      const { cause } = yield* Effect.flip(get(`http://${host}`, { http_proxy: "ftp://me:canary@127.0.0.1" }))
      expect(cause.message).toMatch(/^HTTP_PROXY must be (?!.*canary)/)
    }))
})
