/** Parses files, loading only the parsers that they need. */
import { scriptsOf } from "../syntax/components.js"
import { exposeExecutorCalls } from "../syntax/executors.js"
import { childrenOf, find, type Node, node, type Of } from "../syntax/tree.js"
import { type Listing, readFile } from "./files.js"
import { isComponent } from "./kinds.js"
import { Resolver } from "./Resolver.js"

export interface Loaded {
  readonly modules: ReadonlyArray<Of<"Module">>
  /** The parsed YAML and JSON files that bear on an audit, by path. */
  readonly settings: ReadonlyMap<string, unknown>
  readonly resolver: Resolver
}

/** The analyses recurse over the tree. */
const maxNesting = 500

const checkNesting = (root: Node): void => {
  let level: ReadonlyArray<Node> = [root]
  for (let depth = 0; level.length > 0; depth++) {
    if (depth > maxNesting) throw new RangeError("too deep")
    level = level.flatMap((self) => childrenOf(self).filter((child) => child !== undefined))
  }
}

/** A parser's message may quote the source, so only the place is kept. */
const because = (error: unknown): string => {
  const line = /\((\d+):\d+\)|at line (\d+)/.exec(error instanceof Error ? error.message : "")?.slice(1).find(Boolean)
  return error instanceof RangeError
    ? `it is nested more than ${maxNesting} deep`
    : `it does not parse${line ? ` at line ${line}` : ""}`
}

const parseModule = async (file: string, text: string, extension: string): Promise<Of<"Module">> => {
  const language = extension.startsWith("py") ? "python" : "javascript"
  const script = isComponent(extension) ? scriptsOf(text, extension) : { text, extension }
  const body = language === "python"
    ? exposeExecutorCalls((await import("../syntax/python.js")).lowerPython(text))
    : (await import("../syntax/javascript.js")).lowerJavaScript(script.text, script.extension)
  checkNesting(body)
  return node("Module", 1, { file, language, body, lines: text.split("\n") })
}

const parseSettings = async (text: string): Promise<unknown> => {
  const [first] = (await import("yaml")).parseAllDocuments(text)
  if (first?.errors[0]) throw first.errors[0]
  return first?.toJS()
}

/**
 * Parses a listing's files, and records in it those that fail. A file that only looks like a test, or vendored or
 * generated code, is read too if the service imports it.
 */
export const load = async (listing: Listing): Promise<Loaded> => {
  const { skipped, sources, unread } = listing
  const parse = async <A>(file: string, parser: (text: string) => Promise<A>): Promise<A | undefined> => {
    const text = readFile(listing, file)
    return text === undefined ? undefined : parser(text).catch((error) => void skipped.set(file, because(error)))
  }
  const settings = new Map<string, unknown>()
  for (const file of listing.settings) settings.set(file, await parse(file, parseSettings))
  const resolver = new Resolver(listing, settings)
  const modules: Array<Of<"Module">> = []
  const queue = [...sources.keys()].filter((file) => !unread.has(file))
  for (const file of queue) {
    const module = await parse(file, (text) => parseModule(file, text, sources.get(file)!))
    if (module === undefined) continue
    modules.push(module)
    if (queue.length === sources.size) continue
    for (const imported of find(module, "Import", true).flatMap((self) => resolver.filesOf(module, self))) {
      const isWanted = unread.get(imported) !== "excluded" && !/\.(?:min|d)\.\w+$/.test(imported)
      if (isWanted && unread.delete(imported)) queue.push(imported)
    }
  }
  return { modules, settings, resolver }
}
