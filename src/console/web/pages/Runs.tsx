import type { JSX, TargetedSubmitEvent } from "preact"
import { type RunRow, type State, states } from "../../../recovery/operations/models.js"
import { Button } from "../actions.js"
import { useLive } from "../client.js"
import { duration, number } from "../format.js"
import { Badge, Heading, Loaded, type PageProps, Pager, RunLink, Table, TaskFilter, Text, When } from "../parts.js"
import * as Questions from "../questions.js"
import { go, href } from "../route.js"

export const canRetry = (state: State): boolean =>
  ["Failed", "Parked", "Abandoned", "Interrupted", "Discarded"].includes(state)

export const canCancel = (state: State): boolean => !["Finished", "Cancelled", "Cancelling", "Damaged"].includes(state)

export const canRemove = (state: State): boolean => state !== "Running" && state !== "Stuck"

/** Why a run is where it is. */
export const noteOf = ({ failure, state, stuck, waiting }: RunRow): string | undefined => {
  if (stuck) return `No progress for ${duration(Date.now() - stuck.since)}${stuck.step ? `, in “${stuck.step}”` : ""}.`
  if (state === "Abandoned") return "Its process died, and no worker has resumed it."
  if (waiting) {
    return `${state === "Sleeping" ? "Sleeps in" : "Waits for"} ${waiting.map(({ name }) => `“${name}”`).join(", ")}.`
  }
  return state === "Cancelled" ? undefined : failure?.message
}

const open = (event: TargetedSubmitEvent<HTMLFormElement>): void => {
  event.preventDefault()
  go("run", { id: String(new FormData(event.currentTarget).get("id")) })
}

export const Runs = ({ params, status }: PageProps): JSX.Element => {
  const { after, task } = params
  const state = states.find((each) => each === params.state)
  const live = useLive("runs", { state, task, after })
  const counts = task === undefined ? status.runs : status.tasks.find(({ name }) => name === task)?.runs ?? {}
  const countOf = (each: State): number => (counts[each] ?? 0) + (each === "Running" ? counts.Stuck ?? 0 : 0)
  const chip = (each: State | undefined, total: number) => (
    <a
      key={each ?? "All"}
      href={href("runs", { state: each, task })}
      aria-current={each === state ? "true" : undefined}
    >
      {each ?? "All"} <span>{number(total)}</span>
    </a>
  )
  return (
    <>
      <Heading
        title="Runs"
        aside={
          <>
            <form role="search" onSubmit={open}>
              <input
                id="find"
                name="id"
                required
                aria-label="Open a run by its id"
                placeholder="Open a run by id"
                autocomplete="off"
              />
            </form>
            <TaskFilter page="runs" params={params} status={status} />
          </>
        }
      />
      <div class="toolbar">
        <nav class="chips" aria-label="State">
          {chip(undefined, Object.values(counts).reduce((a, b) => a + b, 0))}
          {states.filter((each) => countOf(each) > 0 || each === state).map((each) => chip(each, countOf(each)))}
        </nav>
        <div class="actions">
          {state === undefined || state === "Finished" ?
            task === undefined && <Button question={Questions.pruneRuns}>Prune…</Button> :
            (
              <>
                {canRetry(state) && <Button question={Questions.retryRuns({ state, task })}>Retry all…</Button>}
                {canCancel(state) && <Button question={Questions.cancelRuns({ state, task })}>Cancel all…</Button>}
                {canRemove(state) && <Button question={Questions.removeRuns({ state, task })}>Remove all…</Button>}
              </>
            )}
        </div>
      </div>
      <Loaded live={live}>
        {({ items, next }) => (
          <>
            <div class="card">
              <Table
                rows={items}
                keyOf={({ runId }) => runId}
                empty="No run fits this filter."
                columns={[
                  { title: "Run", cell: ({ runId }) => <RunLink id={runId} /> },
                  { title: "Task", cell: (run) => <Text>{run.task}</Text> },
                  { title: "State", cell: (run) => <Badge of={run.state} /> },
                  { title: "Updated", cell: ({ stuck, updatedAt }) => <When at={stuck?.since ?? updatedAt} /> },
                  {
                    title: "Why",
                    kind: "wide",
                    cell: (run) =>
                      noteOf(run) && (
                        <span class="clamp">
                          <Text>{noteOf(run)}</Text>
                        </span>
                      )
                  }
                ]}
              />
            </div>
            <Pager page="runs" params={params} next={next} />
          </>
        )}
      </Loaded>
    </>
  )
}
