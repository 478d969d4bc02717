import { propagationsOf } from "../analysis/catching.js"
import type { Project } from "../analysis/facts.js"
import { enclosing, find, type Node } from "../syntax/tree.js"
import type { Rule, Violation } from "./rule.js"

/** A call of whatever function a lookup gave. */
const isDispatch = ({ program }: Project, callee: Node): boolean =>
  callee.kind === "Index" ||
  (callee.kind === "Name" && program.binding(callee)?.scope.kind === "Function" &&
    program.binding(callee)!.assigns.some(({ value }) => value.kind !== "Function" && value.kind !== "Import"))

const inAgents = (project: Project): Array<Violation> =>
  project.program.all("Function").filter((self) =>
    /^(?:handle|on_send|_route_request)$/.test(self.name) &&
    /Handler|Connection/.test(enclosing(self, "Class")?.name ?? "")
  ).flatMap((self) =>
    find(self, "Call").filter((call) =>
      isDispatch(project, call.callee) &&
      propagationsOf(project, call, { kind: "shape" }).every(({ kind }) => kind === "escapes")
    ).map((call): Violation => ({
      at: call,
      priority: project.machine.stopsOnError ? "P0" : "P2",
      message: `Routes are dispatched with no catch-all, so an error in one sends no reply${
        project.machine.stopsOnError && self.name === "handle" ? " and stops the agent" : ""
      }.`
    }))
  )

const inServers = (project: Project): Array<Violation> =>
  project.calls.flatMap(({ connection }) => connection).flatMap((propagation) => {
    const { entry } = propagation.path
    return propagation.kind === "escapes" && propagation.ends === "process" && entry?.kind === "route"
      ? {
        at: entry.at,
        paths: [propagation.path],
        message:
          "When its outside call fails, this handler rejects: the client gets no reply, and Node ends the process."
      }
      : []
  })

export const handlerUnguarded: Rule = {
  id: "handler-unguarded",
  impact: "crash",
  priority: "P0",
  reason: "An error that leaves a request handler leaves its client waiting, and can end the process.",
  fix: "Put a catch-all around the handler that logs the error and sends an error reply.",
  example: {
    language: "js",
    bad:
      "import http from 'node:http'\nhttp.createServer(async (request, reply) => { reply.end(await (await fetch(url)).text()) })",
    good:
      "import http from 'node:http'\nhttp.createServer(async (request, reply) => {\n  try { reply.end(await (await fetch(url)).text()) } catch (error) { fail(reply, error) }\n})"
  },
  find: (project) => [...inAgents(project), ...inServers(project)]
}
