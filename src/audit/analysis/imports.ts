/** What an import stands for: a definition in another of the project's modules, or a part of a library. */
import type { Node, Of } from "../syntax/tree.js"
import type { Evaluation } from "./evaluation.js"
import { anyCaller, definition, external, unknown, type Values } from "./values.js"

export const exportOf = (code: Evaluation, module: Of<"Module">, name: string, seen: Set<Node>): Values => {
  const own = (key: string): Values =>
    code.program.own(module, key)?.assigns.flatMap((assign) => code.assigned(assign, anyCaller)) ?? []
  const direct = own(name)
  if (direct.length > 0 || seen.has(module)) return direct
  seen.add(module)
  if (name === "default") return definition(module)
  const child = module.file.endsWith("__init__.py") ? code.program.module(module, `.${name}`) : undefined
  if (child !== undefined) return definition(child)
  return [...own("*"), ...own("default")].flatMap((other) =>
    other.kind !== "Definition"
      ? []
      : other.node.kind === "Module"
      ? exportOf(code, other.node, name, seen)
      : code.member(other, name)
  )
}

export const importOf = (code: Evaluation, { module, name }: Of<"Import">, from: Of<"Module">): Values => {
  const own = code.program.module(from, module)
  const child = from.language === "python" && name !== undefined
    ? code.program.module(from, `${module}${module.endsWith(".") ? "" : "."}${name}`)
    : undefined
  if (own === undefined && child === undefined) {
    return external([module.replace(/^node:/, ""), name === "default" ? "" : name].filter(Boolean).join("."))
  }
  const found = own === undefined
    ? []
    : name === undefined
    ? [...definition(own), ...code.program.own(own, "default")?.assigns.flatMap(({ value }) => code.of(value)) ?? []]
    : exportOf(code, own, name, new Set())
  return found.length > 0 ? found : child ? definition(child) : unknown
}
