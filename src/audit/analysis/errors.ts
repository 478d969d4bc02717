/** The errors that a failure raises, and which of a handler's types catch them. */
import type { Library } from "../libraries/Library.js"
import { nameOf, type Node } from "../syntax/tree.js"
import type { Code } from "./calls.js"
import { defined, packageOfPath, type Value } from "./values.js"

export type Thrown =
  /** A connection that is refused or reset, or a reply that does not come in time. */
  | { readonly kind: "connection" | "timeout"; readonly library: Library; readonly path: string }
  | { readonly kind: "status"; readonly status: number; readonly library: Library; readonly path: string }
  /** A body that is not JSON. With a library, it was the library's own method that decoded it. */
  | { readonly kind: "decode"; readonly library?: Library | undefined }
  /** A body that is not text, and one that lacks a field. */
  | { readonly kind: "binary" | "shape" }
  /** What the project's own `throw` or `raise` gives. */
  | { readonly kind: "raised"; readonly value: Node; readonly status?: number | undefined }

/** The parents of Python's own exceptions, as far as outside calls raise them. */
const parents: Readonly<Record<string, string>> = {
  ConnectionRefusedError: "ConnectionError",
  ConnectionResetError: "ConnectionError",
  ConnectionError: "OSError",
  TimeoutError: "OSError",
  PermissionError: "OSError",
  FileNotFoundError: "OSError",
  OSError: "IOError",
  KeyError: "LookupError",
  IndexError: "LookupError",
  UnicodeDecodeError: "UnicodeError",
  UnicodeError: "ValueError",
  NotImplementedError: "RuntimeError"
}

const isBuiltIn = (name: string): boolean =>
  Object.hasOwn(parents, name) ||
  /^(?:IO|Environment|Lookup|Value|Runtime|Type|Attribute|Syntax|Range)Error$/.test(name)

const withParents = (name: string): Array<string> => [
  name,
  ...Object.hasOwn(parents, name) ? withParents(parents[name]!) : []
]

const patterns = new Map<string, RegExp>()

/** Matches any one of some names. */
const oneOf = (names: string): RegExp =>
  patterns.get(names) ?? patterns.set(names, new RegExp(`^(?:${names})$`)).get(names)!

/** Exceptions that name one particular refusal, and so catch no outage. */
const particular =
  /NotFound|NoSuch|Exists|Auth|Forbidden|Permission|Denied|Invalid|Validation|BadRequest|RateLimit|Conflict|Card|Signature|Decode|Parse|Abort/i

const catchesFailure = (path: string, thrown: Extract<Thrown, { path: string }>): boolean => {
  const { exceptions } = thrown.library
  const name = path.slice(path.lastIndexOf(".") + 1)
  if (exceptions === undefined) {
    // Without the library's own list, any of its general exceptions is taken to catch its failures.
    const isOwn = packageOfPath(path).split(/[/_]/)[0] === packageOfPath(thrown.path).split(/[/_]/)[0]
    if (particular.test(name) || !isOwn) {
      return /^(?:requests|httpx)\..*(?:RequestException|HTTPError)$/.test(path) && thrown.library.kind !== "http"
    }
    return /Timeout/.test(name)
      ? thrown.kind === "timeout"
      : /Connect|Network/.test(name)
      ? thrown.kind !== "status"
      : true
  }
  const names = oneOf(exceptions[thrown.kind])
  if (path === name && isBuiltIn(name)) return names.test(`builtins.${name}`)
  // A name with no package came from `import *`.
  return names.test(path) ||
    ((path === name || oneOf(exceptions.packages).test(packageOfPath(path))) && names.test(name))
}

const catchesDecode = (path: string, library: Library | undefined): boolean => {
  if (/^(?:ValueError|SyntaxError|(?:\w*json(?:\.\w+)*\.)?JSONDecodeError)$/.test(path)) return true
  const { exceptions } = library ?? {}
  const name = path.slice(path.lastIndexOf(".") + 1)
  return exceptions?.decode !== undefined &&
    oneOf(exceptions.decode).test(isBuiltIn(path) ? `builtins.${path}` : name) &&
    (path === name || oneOf(exceptions.packages).test(packageOfPath(path)))
}

/** The classes of what a `throw` gives, with their bases. Undefined if they cannot be told. */
const classesOf = ({ values }: Code, thrown: Node): Array<Value> | undefined => {
  const all = values.of(thrown).flatMap((value): ReadonlyArray<Value> =>
    value.kind === "Instance"
      ? values.ancestry(value.of)
      : defined([value], "Class").map((self) => values.ancestry(self))[0] ?? [value]
  )
  return all.length === 0 || all.some(({ kind }) => kind === "Unknown") ? undefined : all
}

const isInstance = (code: Code, thrown: Thrown, type: Value): boolean | undefined => {
  if (type.kind === "Definition" && type.node.kind === "List") return matchesAny(code, type.node.items, thrown)
  if (type.kind !== "External" && defined([type], "Class").length === 0) return undefined
  if (type.kind === "External" && /^(?:Exception|BaseException|Error)$/.test(type.path)) return true
  if (thrown.kind === "raised") {
    return classesOf(code, thrown.value)?.some((own) => {
      if (own.kind !== "External" || type.kind !== "External") {
        return own.kind === "Definition" && type.kind === "Definition" && own.node === type.node
      }
      const path = own.path.replace(/\(\)$/, "")
      return withParents(path).includes(type.path) ||
        (path.includes(".") && packageOfPath(path) === packageOfPath(type.path) && !particular.test(type.path)) ||
        path === type.path
    })
  }
  if (type.kind !== "External") return false
  switch (thrown.kind) {
    case "decode":
      return catchesDecode(type.path, thrown.library)
    case "binary":
      return withParents("UnicodeDecodeError").includes(type.path)
    case "shape":
      return /^(?:Key|Index|Lookup|Type|Attribute)Error$/.test(type.path)
    default:
      // The built-in `fetch` fails with a TypeError, and a timeout is a DOMException.
      if (thrown.library.language === "javascript" && !type.path.includes(".")) {
        return /^(?:TypeError|DOMException)$/.test(type.path) && thrown.kind !== "status" ? undefined : false
      }
      return catchesFailure(type.path, thrown)
  }
}

/** Whether an error is of any of these types. Undefined if a type cannot be told. */
export const matchesAny = (code: Code, types: ReadonlyArray<Node>, thrown: Thrown): boolean | undefined => {
  const answers = types.flatMap((type) => {
    // Clients such as boto3's keep their exception classes on themselves.
    const found = type.kind === "Member" && nameOf(type.object) === "exceptions" && particular.test(type.name)
      ? undefined
      : code.values.of(type)
    return found === undefined
      ? false
      : found.length === 0
      ? undefined
      : found.slice(0, 8).map((value) => isInstance(code, thrown, value))
  })
  return answers.includes(true) ? true : answers.includes(undefined) ? undefined : false
}

/** Whether code throws the error by which a web framework is asked for a certain reply, such as `HTTPException(502)`. */
export const isErrorReply = (code: Code, thrown: Thrown): boolean =>
  thrown.kind === "raised" &&
  (classesOf(code, thrown.value) ?? []).some((value) =>
    value.kind === "External" &&
    /\bH(?:TTP|ttp)Exception\b|\bTRPCError\b|\bHttp404\b|\bcreateError\b|^(?:@nestjs\/common\.\w+Exception|(?:werkzeug|rest_framework)\.exceptions|aiohttp\.web\.HTTP|http-errors|@hapi\/boom)/
      .test(value.path)
  )
