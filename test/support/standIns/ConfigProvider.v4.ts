import * as ConfigProvider from "effect/ConfigProvider"

export const fromMap = (map) => ConfigProvider.fromEnvRecord(Object.fromEntries(map))
