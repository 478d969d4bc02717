import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as ErrorBudget from "../../recovery/ErrorBudget.js"
import { print, printJson, refuse, table } from "../internal/output.js"
import { common, withStore } from "./location.js"

const show = (json: boolean) =>
  Effect.gen(function*() {
    const budgets = yield* ErrorBudget.status
    const frozen = budgets.some((budget) => budget.frozen)
    yield* json ? printJson({ frozen, budgets }) : budgets.length === 0 ? print("No error budgets.") : print(`${
      table(
        ["DEPENDENCY", "TARGET", "CALLS", "FAILED", "ALLOWED", "LEFT", "BURNING"],
        budgets.map(({ alerts: [alert], calls, consumed, dependency, remainingPercent, target, total }) => [
          dependency,
          `${Number((target * 100).toFixed(4))}%`,
          calls,
          consumed,
          total,
          `${remainingPercent}%`,
          alert && `${alert.burnRate.toFixed(1)}x over ${alert.windows[0]}`
        ])
      )
    }\nDeploys are ${frozen ? "frozen" : "allowed"}.`)
    return frozen
  })

export const budget = Command.make("budget").pipe(
  Command.withDescription("Inspect error budgets."),
  Command.withSubcommands([
    Command.make("status", common, (flags) => withStore(flags, show(flags.json))).pipe(
      Command.withDescription("Show each budget.")
    ),
    Command.make("check", common, (flags) => withStore(flags, Effect.whenEffect(refuse, show(flags.json)), "Gate"))
      .pipe(
        Command.withDescription("Show each budget, and exit with 1 if deploys are frozen.")
      )
  ])
)
