import * as Context from "effect/Context"

export const defaultRuntime = Context.empty()
