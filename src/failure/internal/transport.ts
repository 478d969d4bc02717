/** What the error codes of Node, undici, OpenSSL and other runtimes mean. */
import type { Finding } from "../describe.js"

const certificate: Finding = {
  reason: "Unknown",
  phase: "connect",
  headline: "TLS certificate rejected",
  advice: "Check the host name and the certificate. To trust a private authority, set NODE_EXTRA_CA_CERTS."
}

const handshake: Finding = {
  reason: "InvalidRequest",
  phase: "connect",
  headline: "no common TLS protocol",
  advice: "Check the URL's scheme and port: the server may speak plain HTTP."
}

const table: ReadonlyArray<readonly [codes: string, Finding]> = [
  ["UND_ERR_CONNECT_TIMEOUT ERR_SOCKET_CONNECTION_TIMEOUT ERR_TLS_HANDSHAKE_TIMEOUT", {
    reason: "Timeout",
    phase: "connect",
    advice: "No connection was made. Check the address, or raise the HTTP client's connect timeout."
  }],
  ["UND_ERR_HEADERS_TIMEOUT", {
    reason: "Timeout",
    phase: "firstByte",
    advice: "No response bytes came within undici's headersTimeout (300 s by default). Raise it, or use NodeTransport."
  }],
  ["UND_ERR_BODY_TIMEOUT", {
    reason: "Timeout",
    phase: "idle",
    advice: "No further bytes came within undici's bodyTimeout (300 s by default). Raise it, or use NodeTransport."
  }],
  ["ETIMEDOUT ESOCKETTIMEDOUT ERR_SOCKET_TIMEOUT ABORT_ERR UND_ERR_ABORT UND_ERR_ABORTED ERR_CANCELED", {
    reason: "Timeout"
  }],
  ["ECONNREFUSED ConnectionRefused FailedToOpenSocket UND_ERR_PRX_CONN UND_ERR_PRX_TLS", {
    reason: "Network",
    phase: "connect",
    advice: "Check the address, and that the server and any proxy are running."
  }],
  ["ENOTFOUND EAI_AGAIN EAI_FAIL EAI_NODATA EAI_NONAME ESERVFAIL", {
    reason: "Network",
    phase: "connect",
    advice: "Check the host name and DNS."
  }],
  [
    "ECONNRESET ECONNABORTED EPIPE EHOSTUNREACH EHOSTDOWN ENETUNREACH ENETDOWN ENETRESET EADDRNOTAVAIL ENOTCONN EPROTO " +
    "ERR_NETWORK ERR_SOCKET_CLOSED ERR_STREAM_PREMATURE_CLOSE ConnectionClosed UND_ERR_SOCKET UND_ERR_INFO " +
    "UND_ERR_RES_CONTENT_LENGTH_MISMATCH ERR_HTTP2_GOAWAY_SESSION ERR_HTTP2_STREAM_ERROR ERR_HTTP2_STREAM_CANCEL " +
    "ERR_HTTP2_SESSION_ERROR ERR_HTTP2_INVALID_SESSION",
    { reason: "Network" }
  ],
  ["UND_ERR_HTTP_PARSER UND_ERR_HEADERS_OVERFLOW Z_BUF_ERROR Z_DATA_ERROR", { reason: "BadGateway" }],
  [
    "ERR_INVALID_URL ERR_INVALID_PROTOCOL ERR_INVALID_CHAR ERR_INVALID_HTTP_TOKEN ERR_UNESCAPED_CHARACTERS " +
    "UND_ERR_INVALID_ARG UND_ERR_NOT_SUPPORTED UND_ERR_REQ_CONTENT_LENGTH_MISMATCH",
    { reason: "InvalidRequest", advice: "Check the URL, the headers and the HTTP client's settings." }
  ],
  ["UNABLE_TO_VERIFY_LEAF_SIGNATURE INVALID_CA INVALID_PURPOSE PATH_LENGTH_EXCEEDED HOSTNAME_MISMATCH", certificate]
]

const byCode = new Map(table.flatMap(([codes, finding]) => codes.split(" ").map((code) => [code, finding] as const)))

const fromCode = (code: string, message: string): Finding | undefined => {
  // axios reports its own timeout under a socket's code.
  if (code === "ECONNABORTED" && message.includes("timeout")) return { reason: "Timeout" }
  // undici reports a refused tunnel as an abort.
  const tunnel = /^Proxy response \((\d{3})\)/.exec(message)?.[1]
  if (tunnel !== undefined) {
    const reason = tunnel === "407" ? "Auth" : tunnel === "403" ? "Forbidden" : "BadGateway"
    return { reason, phase: "connect", advice: "Check the proxy's address, credentials and rules." }
  }
  if (/^(?:CERT|CRL)_|_CERT(?:_|$)|^ERR_SSL_.{0,40}(?:CERTIFICATE|UNKNOWN_CA)|^ERROR_IN_CRL/.test(code)) {
    return certificate
  }
  if (code === "EPROTO" || code.startsWith("ERR_SSL_")) {
    const mismatch = /wrong.version|packet.length|unsupported.protocol|protocol.version|handshake.failure/i
    return mismatch.test(`${code} ${message}`) ? handshake : { reason: "Network" }
  }
  return code.startsWith("HPE_") ? { reason: "BadGateway" } : byCode.get(code)
}

/** The meaning of one error's code. A wrapper that kept only the text still names the code there. */
export const transportFault = (code: string | undefined, message: string, syscall: unknown): Finding | undefined => {
  const known = code ?? message.match(/\b(?:E[A-Z_]{4,16}|UND_ERR_[A-Z_]{4,32})\b/g)?.find((word) => byCode.has(word))
  const finding = known === undefined ? undefined : fromCode(known, message)
  const connecting = syscall === "connect" || message.includes("before secure TLS connection was established")
  return finding && { ...finding, code: known, ...(connecting && { phase: "connect" }) }
}
