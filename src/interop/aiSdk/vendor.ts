/** Whose model an AI SDK model is, as far as its names tell. Each vendor has rules that the SDK does not apply. */
export type Vendor = "anthropic" | "google" | "openai"

const names: ReadonlyArray<readonly [Vendor, RegExp]> = [
  ["anthropic", /anthropic|claude/i],
  ["google", /google|gemini|^vertex$/i],
  ["openai", /openai|azure|\bgpt-/i]
]

/** Takes a model's provider and id, or a key of `providerOptions`. */
export const vendorIn = (name: string): Vendor | undefined => names.find(([, pattern]) => pattern.test(name))?.[0]

export const vendorOf = (model: { readonly provider: string; readonly modelId: string }): Vendor | undefined =>
  vendorIn(`${model.provider} ${model.modelId}`)
