import * as Clock from "effect/Clock"

export const make = () => Clock.Clock.defaultValue()
