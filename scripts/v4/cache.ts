/** Keeps each file's translation, so that a check after a small change takes seconds. */
import { createHash } from "node:crypto"
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs"

const folder = "node_modules/.cache/effect-4"

export const hashOf = (inputs: unknown): string => createHash("sha256").update(JSON.stringify(inputs)).digest("hex")

/** `inputs` is all that the result depends on. Both are JSON. */
export const cached = <A>(inputs: unknown, compute: () => A): A => {
  const file = `${folder}/${hashOf(inputs)}.json`
  if (existsSync(file)) return JSON.parse(readFileSync(file, "utf8"))
  const result = compute()
  mkdirSync(folder, { recursive: true })
  writeFileSync(`${file}.${process.pid}`, JSON.stringify(result))
  renameSync(`${file}.${process.pid}`, file)
  return result
}
