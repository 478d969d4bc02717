import { expect, it } from "@effect/vitest"
import { execFile } from "node:child_process"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { chunk, serve, sse } from "./support.js"

const program = fileURLToPath(new URL("../../support/programs/unread.ts", import.meta.url))

it("a process that never reads its bodies exits", async () => {
  const { url } = await serve((response, request) => {
    const query = new URL(request.url, url).searchParams
    response.writeHead(Number(query.get("status")), { "content-type": query.get("type") })
    for (let index = 0; index < 50; index++) response.write(sse(chunk({ content: "a" })))
    if (!query.has("endless")) response.end(sse(chunk({}, "stop"), "[DONE]"))
  })
  const args = ["--import", "tsx", "--expose-gc", program, url]
  expect((await promisify(execFile)(process.execPath, args, { timeout: 90_000 })).stdout.trim()).toBe("32")
})
