/** Parses files, loading only the parsers that they need. */
import { posix } from "node:path"
import { childrenOf, type Node, node, type Of } from "../syntax/tree.js"
import { isSettings, type Listing } from "./files.js"

export interface Loaded {
  readonly modules: ReadonlyArray<Of<"Module">>
  readonly settings: ReadonlyMap<string, unknown>
  readonly skipped: Listing["skipped"]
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

export const load = async ({ skipped, texts }: Listing): Promise<Loaded> => {
  const modules: Array<Of<"Module">> = []
  const settings = new Map<string, unknown>()
  const failed: Loaded["skipped"] = []
  for (const [file, text] of texts) {
    const language = file.endsWith(".py") ? "python" : "javascript"
    const parse = isSettings.test(posix.basename(file))
      ? undefined
      : language === "python"
      ? (await import("../syntax/python.js")).lowerPython
      : (await import("../syntax/javascript.js")).lowerJavaScript
    try {
      if (parse === undefined) {
        const [first] = (await import("yaml")).parseAllDocuments(text)
        if (first?.errors[0]) throw first.errors[0]
        settings.set(file, first?.toJS())
        continue
      }
      const body = parse(text, file)
      checkNesting(body)
      modules.push(node("Module", 1, { file, language, body, lines: text.split("\n") }))
    } catch (error) {
      failed.push({ file, reason: because(error) })
    }
  }
  return { modules, settings, skipped: [...skipped, ...failed] }
}
