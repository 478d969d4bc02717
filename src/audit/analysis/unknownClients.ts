/** Finds imported packages that look like clients of an outside service, and that the audit does not know. */
import { isBuiltin } from "node:module"
import { argumentsOf, moduleOf, nameOf, type Node, type Of } from "../syntax/tree.js"
import type { Code, Site } from "./calls.js"
import { push } from "./Program.js"
import { packageOfPath } from "./values.js"

const clientClass =
  /(?:Client|Api|API|SDK|Sdk|Connection|Gateway|Bot|Producer|Consumer|Redis|Stub)$|^(?:connect|create_?(?:\w+_?)?(?:[cC]lient|[cC]onnection|[pP]ool|engine)|from_url|from_env)$/
const clientPackage = /(?:^|[-_/@])(?:sdk|client|api|http|rest|grpc)(?:$|[-_/])/
const credential = /^key$|api_?key|token|secret|passw|credential|base_?url|endpoint|^host$|^dsn$|connection_?string/i

/** Frameworks and local libraries whose classes have such names or take such options. */
const notClients =
  /^(?:aea|\S*ai-(?:sdk-)?provider\S*|fastapi|starlette|flask\w*|django|rest_framework|pydantic\w*|typing\w*|unittest|argparse|logging|os|re|sys|json|asyncio|multiprocessing|sqlite3|hmac|hashlib|jwt|jose|urllib3?|http|dataclasses|functools|itsdangerous|cryptography|passlib|click|typer|express\S*|fastify|koa\S*|hono|next\S*|react\S*|@tanstack\/.*|@nestjs\/.*|@trpc\/.*|@angular\/.*|vue\S*|zod|joi|yup|passport\S*|jsonwebtoken|effect\S*|@effect\/.*|@ai-sdk\/.*|@opentelemetry\/.*|opentelemetry|prom-client|prometheus_client|http-status\S*|http-errors|\S*proxy-agent)$/

const takesCredentials = (call: Of<"Call">): boolean =>
  [...call.args, ...call.named ? [call.named] : []].some((argument) =>
    argument.kind === "Record"
      ? argument.keys.some((key) => credential.test(key ?? ""))
      : /api_?key|_token$|_secret$/i.test(nameOf(argument))
  )

/** For each such package, the calls of its clients' methods, or failing those the calls that make its clients. */
export const unknownClients = (code: Code, sites: ReadonlyArray<Site>): Map<string, Array<Node>> => {
  const { program, values } = code
  const known = new Set(sites.map(({ path }) => packageOfPath(path)))
  const imported = new Set([...program.specifiers].map(packageOfPath))
  const [uses, constructions] = [new Map<string, Array<Node>>(), new Map<string, Array<Node>>()]
  const isClient = (call: Of<"Call">): boolean =>
    clientClass.test(nameOf(call)) ||
    ((/^(?:[A-Z]|create|init)/.test(nameOf(call)) ||
      values.paths(call.callee).some((path) => program.specifiers.has(path))) &&
      !/Error|Exception/.test(nameOf(call)) && takesCredentials(call))
  for (const call of program.all("Call")) {
    for (const value of values.of(call.callee)) {
      if (value.kind !== "External") continue
      const name = packageOfPath(value.path)
      const { language } = moduleOf(call)
      const isOutside = name !== "" && imported.has(name) && !notClients.test(name) &&
        !(language === "javascript" && isBuiltin(name))
      if (!isOutside || known.has(name)) continue
      const [made, ...later] = value.path.split("()")
      const first = value.constructions[0]?.call
      const isAwaited = call.parent?.kind === "Await" && argumentsOf(call).length > 0
      if (
        later.length === 1 &&
        (first ? isClient(first) || (isAwaited && clientPackage.test(name)) : clientClass.test(made!))
      ) push(uses, name, call)
      else if (later.length === 0 && (isClient(call) || (isAwaited && clientPackage.test(name)))) {
        push(constructions, name, call)
      } else continue
      break
    }
  }
  return new Map([...constructions, ...uses])
}
