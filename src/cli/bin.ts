#!/usr/bin/env node
import * as Command from "@effect/cli/Command"
import * as NodeContext from "@effect/platform-node/NodeContext"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { createRequire } from "node:module"
import { audit, probe } from "./audit/command.js"
import { chaos } from "./chaos/command.js"
import { consoleCommand } from "./console/command.js"
import { own } from "./internal/argv.js"
import { budget } from "./recovery/budget.js"
import { history, holds, tasks } from "./recovery/controls.js"
import { dlq } from "./recovery/dlq.js"
import { inbox } from "./recovery/inbox.js"
import { runs } from "./recovery/runs.js"
import { status } from "./recovery/status.js"

const { name, version }: { name: string; version: string } = createRequire(import.meta.url)("../../package.json")

// A reader such as `head` may leave early.
process.stdout.on(
  "error",
  (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? process.exitCode : 2)
)

const root = Command.make(name).pipe(
  Command.withDescription("Find, test and recover from failures of outside services."),
  Command.withSubcommands([
    audit,
    probe,
    chaos,
    status,
    consoleCommand,
    runs,
    inbox,
    dlq,
    tasks,
    holds,
    budget,
    history
  ])
)

Command.run(root, { name, version })(own).pipe(
  Effect.provide(NodeContext.layer),
  // Each command, and the parser for a wrong flag, has already said what went wrong.
  Effect.tapDefect(Effect.logFatal),
  Effect.catchAllCause((cause) =>
    Cause.isInterruptedOnly(cause) ? Effect.void : Effect.sync(() => process.exitCode = 2)
  ),
  // Exiting by hand could cut what is still on its way to a pipe.
  NodeRuntime.runMain({ teardown: (exit) => void (Exit.isFailure(exit) && (process.exitCode = 130)) })
)
