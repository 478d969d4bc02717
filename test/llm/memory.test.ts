import { expect, it } from "@effect/vitest"
import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { program } from "../support/processes.js"

it("a reply that would exhaust a 256 MB heap is a typed failure", async () => {
  const flags = ["--max-old-space-size=256"]
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, program("flood.ts")])
  expect(Object.fromEntries([...stdout.matchAll(/^verdict (\w+) (\w+)$/gm)].map(([, name, reason]) => [name, reason])))
    .toEqual({
      rows: "MalformedOutput",
      zodRows: "MalformedOutput",
      hugeJson: "BadGateway",
      newlines: "MalformedOutput",
      dataLines: "Unknown",
      blocks: "Unknown",
      items: "Unknown",
      extraContent: "Unknown",
      details: "Unknown"
    })
})
