/** The files that users name on the command line. */
import * as Effect from "effect/Effect"
import { readFile, stat, writeFile } from "node:fs/promises"
import { decodeText } from "../../audit/source/text.js"

const because = (error: unknown): string => error instanceof Error ? error.message : String(error)

export const readText = (path: string, maxBytes: number): Effect.Effect<string, { readonly message: string }> =>
  Effect.tryPromise({
    try: async () => {
      const found = await stat(path)
      if (!found.isFile() || found.size > maxBytes) throw new Error(`it must be a file of ${maxBytes} bytes at most`)
      return decodeText(await readFile(path))
    },
    catch: (error) => ({ message: `Cannot read ${path}: ${because(error)}` })
  })

export const writeText = (path: string, text: string): Effect.Effect<void, { readonly message: string }> =>
  Effect.tryPromise({
    try: () => writeFile(path, text),
    catch: (error) => ({ message: `Cannot write ${path}: ${because(error)}` })
  })
