import * as Logger from "effect/Logger"

export const jsonLogger = Logger.formatJson

export const replace = (_, logger) => Logger.layer([logger, Logger.tracerLogger])
