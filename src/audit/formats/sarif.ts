import type { Priority, Report } from "../Report.js"
import { rules } from "../rules/index.js"
import { coverage, json } from "./text.js"

const levels: Record<Priority, string> = { P0: "error", P1: "error", P2: "warning", P3: "note", P4: "note" }

/** In a SARIF message, brackets make a link and braces a placeholder. */
const message = (text: string) => ({ text: text.replace(/[[\]]/g, "\\$&").replace(/[{}]/g, "$&$&") })

const artifact = (file: string) => ({ uri: file.split("/").map(encodeURIComponent).join("/") })

export const sarif = (report: Report): string =>
  json({
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [{
      tool: {
        driver: {
          name: "effect-resilience",
          rules: rules.map(({ fix, id, priority, reason }) => ({
            id,
            shortDescription: message(reason),
            help: message(fix),
            defaultConfiguration: { level: levels[priority] }
          }))
        }
      },
      invocations: [{
        executionSuccessful: true,
        toolExecutionNotifications: [
          ...report.skipped.map(({ file, reason }) => ({
            level: "warning",
            message: message(`Skipped: ${reason}.`),
            locations: [{ physicalLocation: { artifactLocation: artifact(file) } }]
          })),
          ...coverage({ ...report, skipped: [] }).flatMap(({ rows, title }) =>
            rows.map((row) => ({ level: "note", message: message(`${title}: ${row.join(": ")}.`) }))
          )
        ]
      }],
      results: report.findings.map((finding) => ({
        ruleId: finding.rule,
        ruleIndex: rules.findIndex(({ id }) => id === finding.rule),
        level: levels[finding.priority],
        message: message(finding.message),
        locations: [{
          physicalLocation: {
            artifactLocation: artifact(finding.file),
            region: { startLine: finding.line, snippet: { text: finding.source } }
          }
        }],
        partialFingerprints: { "effectResilience/v1": finding.fingerprint },
        properties: {
          priority: finding.priority,
          impact: finding.impact,
          rootCause: finding.rootCause,
          reach: finding.reach
        }
      }))
    }]
  })
