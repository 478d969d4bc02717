import type { ComponentChildren, JSX } from "preact"
import { useState } from "preact/hooks"
import type { RunDetails, Step } from "../../../recovery/Operations.js"
import { Button } from "../actions.js"
import { useLive } from "../client.js"
import { duration, number, processName, words } from "../format.js"
import { Badge, Card, Empty, Heading, Json, Loaded, type PageProps, RunLink, Text, toneOf, When } from "../parts.js"
import * as Questions from "../questions.js"
import { go, href } from "../route.js"
import { ApprovalItem, ReviewItem } from "./Inbox.js"
import { canCancel, canRemove, canRetry, noteOf } from "./Runs.js"

const Fact = ({ children, name }: { readonly name: string; readonly children: ComponentChildren }): JSX.Element => (
  <div>
    <dt>{name}</dt>
    <dd>{children}</dd>
  </div>
)

const endOf = ({ endedAt, startedAt, state }: Step): number | undefined =>
  endedAt ?? (state === "Running" || state === "Waiting" ? Date.now() : startedAt)

const StepRow = (
  { from, span, step }: { readonly step: Step; readonly from: number; readonly span: number }
): JSX.Element => {
  const { endedAt, idempotencyKey, name, parent, result, runId, startedAt, state } = step
  const took = startedAt === undefined ? undefined : endOf(step)! - startedAt
  const isTimed = took !== undefined && (endedAt !== undefined || state === "Running" || state === "Waiting")
  const percent = (millis: number): string => `${Math.min(99, 100 * millis / span)}%`
  return (
    <details>
      <summary>
        <span class={parent === undefined ? "name" : "name inner"}>
          <Text>{name}</Text>
        </span>
        <Badge of={state} />
        <span class="track" aria-hidden="true">
          {took !== undefined && (
            <span class={toneOf(state)} style={{ left: percent(startedAt! - from), width: percent(took) }} />
          )}
        </span>
        <span class="took">{isTimed ? duration(took) : "–"}</span>
      </summary>
      <dl class="facts">
        {startedAt !== undefined && <Fact name="Began">{new Date(startedAt).toLocaleString()}</Fact>}
        {endedAt !== undefined && <Fact name="Ended">{new Date(endedAt).toLocaleString()}</Fact>}
        {runId !== undefined && (
          <Fact name="Child run">
            <RunLink id={runId} />
          </Fact>
        )}
        {idempotencyKey && (
          <Fact name="Idempotency key">
            <code>{idempotencyKey}</code>
          </Fact>
        )}
      </dl>
      {result !== undefined && <Json text={result} />}
    </details>
  )
}

const stepsAtFirst = 200

/** A long run shows its latest steps, since that is where it stopped. */
const Timeline = ({ steps }: { readonly steps: ReadonlyArray<Step> }): JSX.Element => {
  const [limit, setLimit] = useState(stepsAtFirst)
  const shown = steps.slice(-limit)
  const from = shown.reduce((first, { startedAt = Infinity }) => Math.min(first, startedAt), Infinity)
  const span = Math.max(1, shown.reduce((last, step) => Math.max(last, endOf(step) ?? 0), 0) - from)
  return (
    <Card
      title="Timeline"
      aside={steps.length > limit && (
        <button type="button" onClick={() => setLimit(5 * limit)}>
          Show earlier steps ({number(steps.length - limit)})
        </button>
      )}
    >
      {steps.length === 0 && <Empty>No step has begun.</Empty>}
      <div class="timeline">{shown.map((step) => <StepRow key={step.name} step={step} from={from} span={span} />)}</div>
    </Card>
  )
}

const Actions = (
  { run: { cancelled, final, review, runId, state, task } }: { readonly run: RunDetails }
): JSX.Element => {
  const ids = [runId] as const
  return (
    <>
      {final !== "Ended" && task !== undefined && review === undefined && canRetry(state) && (
        <Button primary action={{ _tag: "RetryRuns", ids }}>Retry</Button>
      )}
      {final !== "Ended" && !cancelled && canCancel(state) && (
        <Button question={Questions.cancelRuns({ ids })}>Cancel…</Button>
      )}
      {final === "Undoing" && cancelled && <Button question={Questions.abandonUndos(runId)}>End without undos…</Button>}
      {canRemove(state) && (
        <Button question={{ ...Questions.removeRuns({ ids }), onDone: () => go("runs") }}>Remove…</Button>
      )}
    </>
  )
}

export const Run = ({ params: { id = "" } }: PageProps): JSX.Element => {
  const live = useLive("run", { id })
  return (
    <>
      <a class="back" href={href("runs")}>← Runs</a>
      <Heading
        title={
          <>
            <Text>{id}</Text> {live.data && <Badge of={live.data.state} />}
          </>
        }
        aside={live.data && live.data.parent === undefined && <Actions run={live.data} />}
      />
      <Loaded live={live}>
        {(run) => {
          const { approvals, createdAt, failure, input, lateResults = [], letter, owner, parent, review, stuck, task } =
            run
          const note = review || approvals.length > 0 ? undefined : noteOf(run)
          return (
            <>
              {note && (
                <p class={`banner ${toneOf(run.state)}`}>
                  <Text>{note}</Text>
                </p>
              )}
              {(review || approvals.length > 0) && (
                <Card title="Waits for you">
                  <ul class="items">
                    {approvals.map((each) => <ApprovalItem key={each.runId + each.name} approval={each} />)}
                    {review && <ReviewItem review={review} />}
                  </ul>
                </Card>
              )}
              <dl class="card facts">
                <Fact name="Task">
                  {task === undefined ? "None" : (
                    <a href={href("runs", { task })}>
                      <Text>{task}</Text>
                    </a>
                  )}
                </Fact>
                <Fact name="Created">
                  <When at={createdAt} />
                </Fact>
                <Fact name={stuck ? "Last progress" : "Updated"}>
                  <When at={stuck?.since ?? run.updatedAt} />
                </Fact>
                <Fact name="Saved steps">{number(run.steps)}</Fact>
                {owner && (
                  <Fact name="Owner">
                    <Text>{processName(owner.process)}</Text>
                  </Fact>
                )}
                {parent !== undefined && (
                  <Fact name="Child of">
                    <RunLink id={parent} />
                  </Fact>
                )}
                {failure && (
                  <Fact name="Failure">
                    <Text>{`${failure.category}: ${words(failure.reason)}`}</Text>
                  </Fact>
                )}
                {failure?.dependency && (
                  <Fact name="Dependency">
                    <Text>{failure.dependency}</Text>
                  </Fact>
                )}
                {failure?.requestId && (
                  <Fact name="Request id">
                    <Text>{failure.requestId}</Text>
                  </Fact>
                )}
                {letter && (
                  <Fact name="Dead letter">
                    <a class="id" href={href("letters", { task, group: failure?.fingerprint })}>{letter}</a>
                  </Fact>
                )}
              </dl>
              <Timeline steps={run.timeline} />
              {lateResults.length > 0 && (
                <Card title="Results that came too late to be saved">
                  <Json text={JSON.stringify(lateResults)} />
                </Card>
              )}
              {input !== undefined && (
                <Card title="Input">
                  <Json text={input} />
                </Card>
              )}
            </>
          )
        }}
      </Loaded>
    </>
  )
}
