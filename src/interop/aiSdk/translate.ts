/** Between our requests and replies and the AI SDK's. A part's `signed` holds its provider metadata. */
import type {
  LanguageModelV3CallOptions as CallOptions,
  LanguageModelV3Content as Content,
  LanguageModelV3FilePart as FilePart,
  LanguageModelV3Message as SdkMessage,
  LanguageModelV3StreamPart as StreamPart,
  SharedV3ProviderOptions as ProviderOptions
} from "@ai-sdk/provider"
import { dataOf } from "../../llm/dialects/files.js"
import { adapt } from "../../llm/dialects/history.js"
import { forOpenAi } from "../../llm/dialects/schemas.js"
import type * as Message from "../../llm/Message.js"
import type { Request } from "../../llm/providers/request.js"
import { TextBuffer } from "../../util/TextBuffer.js"
import type { Delta } from "../../wire/Held.js"
import type { Part } from "../../wire/reply.js"

const toFile = (part: Message.Image | Message.File): FilePart => {
  const inline = dataOf(part.url)
  return {
    type: "file",
    mediaType: part._tag === "File" ? part.mediaType : inline?.mediaType ?? "image/*",
    data: inline?.base64 ?? (URL.canParse(part.url) ? new URL(part.url) : part.url),
    ...part._tag === "File" && part.name !== undefined && { filename: part.name }
  }
}

const toPrompt = (messages: ReadonlyArray<Message.Message>): Array<SdkMessage> => {
  const names = new Map<string, string>()
  const prompt: Array<SdkMessage> = []
  for (const message of messages) {
    if (message.role === "system") prompt.push(message)
    else if (message.role === "tool") {
      // Gemini wants the results of one step in one turn.
      if (prompt.at(-1)?.role !== "tool") prompt.push({ role: "tool", content: [] })
      const output = { type: message.isError ? "error-text" : "text", value: message.content } as const
      const turn = prompt.at(-1) as Extract<SdkMessage, { role: "tool" }>
      turn.content.push({ type: "tool-result", toolCallId: message.id, toolName: names.get(message.id) ?? "", output })
    } else if (typeof message.content === "string") {
      prompt.push({ role: message.role, content: [{ type: "text", text: message.content }] })
    } else if (message.role === "user") {
      const content = message.content.map((part) =>
        part._tag === "Text" ? { type: "text", text: part.text } as const : toFile(part)
      )
      prompt.push({ role: "user", content })
    } else {
      const content = message.content.map((part) => {
        const own = part.signed === undefined ? {} : { providerOptions: part.signed as ProviderOptions }
        if (part._tag !== "ToolCall") {
          return { type: part._tag === "Text" ? "text" : "reasoning", text: part.text, ...own } as const
        }
        names.set(part.id, part.name)
        return { type: "tool-call", toolCallId: part.id, toolName: part.name, input: part.input, ...own } as const
      })
      prompt.push({ role: "assistant", content })
    }
  }
  return prompt
}

/** Each provider reads only the options under its own name. */
const withCacheMarks = (prompt: Array<SdkMessage>, { cache }: Request): Array<SdkMessage> => {
  if (cache === undefined) return prompt
  const ttl = cache.retention === "long" ? { ttl: "1h" } : {}
  const providerOptions = {
    anthropic: { cacheControl: { type: "ephemeral", ...ttl } },
    bedrock: { cachePoint: { type: "default", ...ttl } }
  }
  return prompt.map((message, index) =>
    index === prompt.length - 1 || (index === 0 && message.role === "system")
      ? { ...message, providerOptions }
      : message
  )
}

export const toCallOptions = (request: Request, origin: string, given: ProviderOptions): CallOptions => {
  const { cache, maxTokens, schema, seed, temperature, toolChoice, tools, topK, topP } = request
  const messages = adapt(request.messages, origin)
  const fitted = schema && forOpenAi(schema)
  // OpenAI's models are strict by default, and refuse a schema that cannot be.
  const openai = { ...fitted && { strictJsonSchema: fitted.strict }, ...cache?.key && { promptCacheKey: cache.key } }
  const options = {
    prompt: withCacheMarks(toPrompt(messages), request),
    maxOutputTokens: maxTokens,
    temperature,
    topP,
    topK,
    seed,
    stopSequences: request.stop,
    responseFormat: fitted && { type: "json", name: "response", schema: fitted.schema },
    ...tools.length > 0 && {
      tools: tools.map(({ description, name, parameters }) => ({
        type: "function",
        name,
        description,
        inputSchema: parameters
      })),
      toolChoice: typeof toolChoice === "object"
        ? { type: "tool", toolName: toolChoice.name }
        : { type: toolChoice ?? "auto" }
    },
    providerOptions: Object.keys(openai).length === 0 ? given : { ...given, openai: { ...openai, ...given.openai } }
  }
  return options as unknown as CallOptions
}

export const fromContent = (content: Content): Array<Part> => {
  const { providerMetadata: signed } = content
  switch (content.type) {
    case "text":
    case "reasoning":
      return [{ _tag: content.type === "text" ? "Text" : "Reasoning", text: content.text, signed }]
    case "tool-call":
      return content.providerExecuted
        ? []
        : [{ _tag: "ToolCall", id: content.toolCallId, name: content.toolName, input: content.input, signed }]
    default:
      return []
  }
}

interface Block {
  readonly _tag: Delta["_tag"]
  readonly text: TextBuffer
  signed: unknown
}

/** Assembles a model's stream into the parts of a reply. */
export class Blocks {
  private readonly inOrder: Array<Block | Part> = []
  private readonly open = new Map<string, Block>()

  push(part: StreamPart): Array<Delta> {
    if (part.type === "tool-call") this.inOrder.push(...fromContent(part))
    const [, kind, step] = /^(text|reasoning)-(start|delta|end)$/.exec(part.type) ?? []
    if (kind === undefined || !("id" in part)) return []
    const key = `${kind} ${part.id}`
    let block = step === "start" ? undefined : this.open.get(key)
    if (block === undefined) {
      block = { _tag: kind === "text" ? "Text" : "Reasoning", text: new TextBuffer(), signed: undefined }
      this.open.set(key, block)
      this.inOrder.push(block)
    }
    if ("providerMetadata" in part) block.signed = part.providerMetadata ?? block.signed
    if (!("delta" in part) || part.delta === "") return []
    block.text.push(part.delta)
    return [{ _tag: block._tag, text: part.delta, source: block.text }]
  }

  parts(): Array<Part> {
    return this.inOrder.map((part) => "text" in part ? { ...part, text: part.text.toString() } : part)
  }
}
