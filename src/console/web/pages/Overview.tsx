import type { JSX } from "preact"
import type { Problem, Task } from "../../../recovery/Operations.js"
import { Button } from "../actions.js"
import { count, number, processName } from "../format.js"
import { Badge, Card, Empty, Heading, type PageProps, Table, Text, When } from "../parts.js"
import { href } from "../route.js"

/** Where to go to deal with a problem. */
const nextStep = ({ fingerprint: group, kind, runId, task }: Problem): readonly [label: string, href: string] => {
  if (runId !== undefined) return ["Open run", href("run", { id: runId })]
  if (kind === "Review") return ["Review", href("inbox", { task })]
  if (kind === "Parked") return ["See letters", href("letters", { task, group })]
  if (kind === "Budget") return ["See budget", href("providers")]
  if (kind === "Incident") return ["See incident", href("incidents")]
  return ["See runs", href("runs", { task, state: kind === "Damaged" ? "Damaged" : undefined })]
}

const Figure = ({ label, to, tone, value = 0 }: {
  readonly label: string
  readonly value: number | undefined
  readonly to: string
  readonly tone?: "bad" | "warn"
}): JSX.Element => (
  <a class={`figure ${value > 0 && tone || ""}`} href={to}>
    <strong>{number(value)}</strong> <span>{label}</span>
  </a>
)

const Workers = ({ task: { paused, workers } }: { readonly task: Task }): JSX.Element => (
  <span title={workers.map(processName).join("\n")}>
    {workers.length > 0 ? count(workers.length, "worker") : <span class="muted">None</span>}
    {paused && (
      <>
        {" "}
        <Badge of="Paused" />{" "}
        <span class="muted">
          by <Text>{paused.by}</Text>
        </span>
      </>
    )}
  </span>
)

const Tally = ({ to, value }: { readonly value: number | undefined; readonly to: string }): JSX.Element =>
  value ? <a href={to}>{number(value)}</a> : <span class="muted">0</span>

export const Overview = ({ status: { healthy, letters, problems, reviews, runs, tasks } }: PageProps): JSX.Element => (
  <>
    <Heading title="Overview" />
    <div class="figures">
      <Figure label="Queued" value={runs.Queued} to={href("runs", { state: "Queued" })} />
      <Figure label="Running" value={(runs.Running ?? 0) + (runs.Stuck ?? 0)} to={href("runs", { state: "Running" })} />
      <Figure label="Stuck" value={runs.Stuck} to={href("runs", { state: "Stuck" })} tone="bad" />
      <Figure label="In the inbox" value={(runs.Waiting ?? 0) + reviews} to={href("inbox")} tone="warn" />
      <Figure label="Parked letters" value={letters.Parked} to={href("letters")} tone="bad" />
      <Figure label="Finished" value={runs.Finished} to={href("runs", { state: "Finished" })} />
    </div>
    <Card title={healthy ? "All clear" : `Needs attention (${problems.length})`}>
      {healthy && <Empty>Nothing is stuck or parked, and all the work that is due has a worker.</Empty>}
      <ul class="problems">
        {problems.map((problem) => {
          const [label, to] = nextStep(problem)
          return (
            <li key={[problem.kind, problem.task, problem.fingerprint ?? problem.runId ?? problem.since].join()}>
              <Badge of={problem.kind} />
              <p>
                <Text>{problem.message}</Text>
              </p>
              <span class="muted">
                <When at={problem.since} />
              </span>
              <a class="button" href={to}>{label}</a>
            </li>
          )
        })}
      </ul>
    </Card>
    <Card title="Tasks">
      <Table
        rows={tasks}
        keyOf={({ name }) => name}
        empty="No task has a run, a letter or a worker yet."
        columns={[
          {
            title: "Task",
            cell: ({ name }) => (
              <a class="id" href={href("runs", { task: name })}>
                <Text>{name}</Text>
              </a>
            )
          },
          { title: "Workers", cell: (task) => <Workers task={task} /> },
          ...(["Queued", "Running", "Waiting", "Failed", "Finished"] as const).map((state) => ({
            title: state,
            kind: "number" as const,
            cell: ({ name, runs }: Task) => (
              <Tally
                value={(runs[state] ?? 0) + (state === "Running" ? runs.Stuck ?? 0 : 0)}
                to={href("runs", { task: name, state })}
              />
            )
          })),
          {
            title: "Letters",
            kind: "number",
            cell: ({ letters, name }) => (
              <Tally value={Object.values(letters).reduce((a, b) => a + b, 0)} to={href("letters", { task: name })} />
            )
          },
          {
            title: "Actions",
            kind: "buttons",
            cell: ({ name, paused }) => (
              <Button action={{ _tag: paused ? "ResumeTask" : "PauseTask", task: name }}>
                {paused ? "Resume" : "Pause"}
              </Button>
            )
          }
        ]}
      />
    </Card>
  </>
)
