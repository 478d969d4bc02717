/** Names a place in the code in ways that outlast edits elsewhere, so that a baseline can recognise it. */
import { digest } from "../../store/records.js"
import type { Program } from "../analysis/Program.js"
import { mask } from "../formats/mask.js"
import { enclosing, moduleOf, type Node } from "../syntax/tree.js"

export interface Identity {
  /** The function, with its class. */
  readonly scope: string
  /** A digest of the code, which formatting does not change. */
  readonly code: string
  /** The same, with the project's own names left out. */
  readonly shape: string
}

const scopeOf = (self: Node): string => {
  const owner = enclosing(self, "Function", "Class")
  return owner === undefined ? "" : [scopeOf(owner), owner.name].filter(Boolean).join(".")
}

/** The outline of a node: of a call its callee and first argument, and of a block of code only its head. */
const outline = (self: Node | undefined, name: (node: Node) => string, depth: number = 0): string => {
  const inner = (child: Node | undefined): string => outline(child, name, depth + 1)
  if (self === undefined || depth > 8) return ""
  switch (self.kind) {
    case "Name":
      return name(self)
    case "Literal":
      return mask(String(self.value))
    case "Template":
      return self.parts.map(inner).join("")
    case "Member":
      return `${inner(self.object)}.${self.name}`
    case "Call":
      return `${inner(self.callee)}(${inner(self.args[0] ?? self.named?.values[self.named.keys.indexOf("url")])})`
    case "Binary":
      return [inner(self.left), self.op === "+" ? "" : self.op, inner(self.right)].join("")
    case "Await":
    case "Not":
    case "Exit":
      return inner(self.value)
    case "If":
      return `if ${inner(self.test)}`
    case "Handler":
      return `catch ${self.types.map(inner)}`
    default:
      return self.kind
  }
}

export const identityOf = (program: Program, at: Node): Identity => {
  const hash = (name: (node: Node) => string): string => digest(outline(at, name)).slice(0, 16)
  const isOwn = (self: Node): boolean =>
    self.kind === "Name" &&
    program.binding(self)?.assigns.every(({ value }) => value.kind !== "Import" || value.name !== undefined) === true
  return {
    scope: scopeOf(at),
    code: hash((self) => self.kind === "Name" ? self.name.replace(/^\$\d+$/, "") : ""),
    shape: hash((self) => self.kind === "Name" && !isOwn(self) ? self.name : "")
  }
}

/** The line, with its secrets masked. */
export const sourceOf = (at: Node): string => mask(moduleOf(at).lines[at.line - 1] ?? "")

/** A finding's fingerprint, without the count that tells equal ones apart. It depends on the file's path. */
export const fingerprintOf = (rule: string, at: Node, file: string = moduleOf(at).file): string =>
  digest(rule, file, enclosing(at, "Function")?.name ?? "", sourceOf(at)).slice(0, 20)
