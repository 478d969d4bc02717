/** Leaves a body of each kind unread, and must still exit. Then it drops endless streams, which must be closed. */
import { createFetch } from "effect-resilience/fetch"

const url = process.argv[2]
const model = { method: "POST", body: "{\"model\":\"m\",\"messages\":[],\"stream\":true}" }
const { signal } = new AbortController()
const drop = () => {}
const kept = []
for (const fetch of [createFetch({ retry: false }), createFetch({ retry: false, bulkhead: { maxConcurrent: 9 } })]) {
  for (const type of ["text/event-stream", "image/png", "application/json", "text/plain"]) {
    for (const status of [200, 404]) {
      kept.push(await fetch(`${url}/?type=${type}&status=${status}`, { signal }))
      kept.push(await fetch(`${url}/v1/chat/completions?type=${type}&status=${status}`, model))
    }
  }
  await fetch(`${url}/v1/chat/completions?type=text/event-stream&status=200&endless`, { ...model, signal }).then(drop)
  await fetch(`${url}/?type=text/event-stream&status=200&endless`, { signal }).then(drop)
}
setInterval(gc, 100).unref()
process.on("exit", () => console.log(kept.length))
