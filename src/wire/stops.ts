/** What the vendors' words for why a model stopped mean. */

/** `Unfinished` is a paused turn, and any word that is not known to mean a clean stop. */
export type Ending =
  | "Stop"
  | "ToolCalls"
  | "Length"
  | "ContextFull"
  | "Filtered"
  | "MalformedOutput"
  | "BadToolCall"
  | "Overloaded"
  | "Error"
  | "Unfinished"

const words = (all: string): ReadonlyArray<string> => all.split(" ")

const clean = new Map<string, Ending>([
  ...words(
    "stop stopped stop_sequence stop_word stop_token stop_criteria end end_turn endturn end_of_turn end_of_text eos " +
      "eos_token eot eog complete completed finish finished done normal success"
  ).map((word) => [word, "Stop"] as const),
  ...words("tool_calls tool_call tool_use toolcalls function_call function_calls").map((word) =>
    [word, "ToolCalls"] as const
  )
])

/** Matched anywhere in the word, since gateways add to them, as in `function_call_filter: MALFORMED_FUNCTION_CALL`. */
const faults: ReadonlyArray<readonly [Ending, ReadonlyArray<string>]> = [
  [
    "Filtered",
    words(
      "content_filter refusal safety prohibited_content blocklist spii guardrail_intervened sensitive model_armor " +
        "blocked recitation toxic"
    )
  ],
  ["MalformedOutput", words("schema_enforcement_failed malformed_model_output malformed_response")],
  ["BadToolCall", words("malformed_function_call malformed_tool_use unexpected_tool_call too_many_tool_calls")],
  ["ContextFull", words("context_window_exceeded context_length")],
  ["Overloaded", words("insufficient_system_resource")],
  ["Error", words("error abort")],
  ["Length", words("length max_tokens max_output_tokens token_limit")]
]

/** A whole reply may give no reason, and has then stopped cleanly. */
export const endingOf = (stop: string | undefined): Ending => {
  const word = stop?.toLowerCase().replaceAll("-", "_") ?? "stop"
  return clean.get(word) ?? faults.find(([, names]) => names.some((name) => word.includes(name)))?.[0] ?? "Unfinished"
}

/** Whether the model wrote all that it meant to. */
export const isClean = (stop: string | undefined): boolean => {
  const ending = endingOf(stop)
  return ending === "Stop" || ending === "ToolCalls"
}
