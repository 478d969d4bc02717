import * as Formatter from "effect/Formatter"

export const stringifyCircular = (value: unknown): string => Formatter.formatJson(value)
