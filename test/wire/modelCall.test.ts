import { expect, it } from "@effect/vitest"
import { estimateTokens, modelCallOf } from "../../src/wire/modelCall.js"

const call = (path, body, method = "POST") => modelCallOf(method, path, () => JSON.stringify(body))

it.each([
  ["/v1/chat/completions", { model: "m", messages: [] }, "m", true],
  ["/openai/deployments/d/chat/completions/", { messages: [] }, "d", true],
  ["/v1/completions", { model: "m", prompt: "Hi" }, "m", true],
  ["/anthropic/v1/messages", { model: "m", messages: [] }, "m", true],
  ["/v1/responses", { model: "m", input: "Hi" }, "m", true],
  ["/v1/responses", { prompt: { id: "pmpt_1" } }, "pmpt_1", true],
  ["/v1beta/models/g:streamGenerateContent", { contents: [] }, "g", true],
  ["/v1/projects/p/locations/l/publishers/anthropic/models/c:rawPredict", { messages: [] }, "c", true],
  ["/v1beta/models/g:batchEmbedContents", { requests: [] }, "g", false],
  ["/model/a%3A0/converse-stream", { messages: [] }, "a%3A0", false],
  ["/v1/embeddings", { model: "m", input: "Hi" }, "m", false],
  ["/api/chat", { model: "m", messages: [] }, "m", false]
])("a POST to %s with %j calls a model", (path, body, model, hasDialect) => {
  expect(call(path, body)).toMatchObject({ model, hasDialect })
})

it.each([
  ["/surveys/1/responses", { answers: [1], input: "yes" }],
  ["/surveys/1/responses", { model: "Civic", rating: 4 }],
  ["/sms/v1/messages", { messages: [{ to: "1", text: "Hi" }] }],
  ["/courses/7/completions", { user: 1 }],
  ["/v1/chat/completions", "messages"],
  ["/v1/chat/completions", undefined],
  ["/cars", { model: "Civic", messages: [] }]
])("a POST to %s with %j calls none", (path, body) => expect(call(path, body)).toBeUndefined())

it("no other method calls a model", () => {
  expect(call("/v1/chat/completions", { model: "m" }, "PUT")).toBeUndefined()
})

it("a request's tokens are its text and its output limit, with an image at a flat rate", () => {
  const tokens = (content, rest) => estimateTokens(call("/chat/completions", { messages: [{ content }], ...rest }))
  expect([
    tokens("word ".repeat(4000)),
    tokens("four", { max_completion_tokens: 99 }),
    tokens([{ url: `data:image/png;base64,${"A".repeat(400_000)}` }, { data: "aB3/".repeat(100_000) }])
  ]).toEqual([5000, 100, 2000])
})
