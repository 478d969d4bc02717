import { posix } from "node:path"
import { at } from "../../util/read.js"
import { catcherOf, propagate } from "../analysis/catching.js"
import type { Project } from "../analysis/facts.js"
import { enclosing, find, moduleOf, type Node } from "../syntax/tree.js"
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
      project.graph.paths(call).every((path) => propagate(project, call, path, "shape", false).kind === "escapes")
    ).map((call): Violation => ({
      at: call,
      priority: project.machine.stopsOnError ? "P0" : "P2",
      message: `Routes are dispatched with no catch-all, so an error in one sends no reply${
        project.machine.stopsOnError && self.name === "handle" ? " and stops the agent" : ""
      }.`
    }))
  )

/** Express 5 passes a rejected handler on to its error handler. */
const catchesRejections = ({ program, settings }: Project, file: string): boolean =>
  program.all("Import").some(({ module }) => module === "express-async-errors") ||
  [...settings].some(([path, manifest]) =>
    file.startsWith(posix.dirname(path).replace(/^\.$/, "")) &&
    /^\D*[5-9]/.test(String(at(manifest, "dependencies", "express")))
  )

const inServers = (project: Project): Array<Violation> =>
  project.calls.flatMap(({ site }) =>
    site.paths.flatMap(({ frames }) => {
      const index = frames.findIndex(({ call, callback }) =>
        callback?.async &&
        project.values.paths(call.callee).some((path) =>
          /^https?\.createServer$|^(?:ws|socket\.io)\b.*\.on$/.test(path) ||
          (/^express(?:\.Router)?\(\)\.(?:get|post|put|patch|delete|all|use)$/.test(path) &&
            !catchesRejections(project, moduleOf(call).file))
        )
      )
      if (index === -1 || frames.slice(0, index).some(({ call }) => catcherOf(call, "transport"))) return []
      return [
        {
          at: frames[index]!.callback!,
          priority: "P0",
          message:
            "When its outside call fails, this handler rejects: the client gets no reply, and Node ends the process."
        } as const
      ]
    })
  )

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
