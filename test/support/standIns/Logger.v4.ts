import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as References from "effect/References"

export const jsonLogger = Logger.formatJson

export const replace = (_, logger) => Logger.layer([logger, Logger.tracerLogger])

export const minimumLogLevel = (level) => Layer.succeed(References.MinimumLogLevel, level)
