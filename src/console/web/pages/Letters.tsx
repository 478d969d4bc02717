import type { JSX } from "preact"
import type { LetterGroup } from "../../../recovery/Operations.js"
import { Button } from "../actions.js"
import { useLive } from "../client.js"
import { count, number, words } from "../format.js"
import {
  Badge,
  Card,
  Empty,
  Heading,
  Json,
  Loaded,
  type PageProps,
  Pager,
  RunLink,
  Table,
  TaskFilter,
  Text,
  When
} from "../parts.js"
import * as Questions from "../questions.js"
import { href } from "../route.js"

const GroupItem = (
  { group: { count: total, failure, fingerprint: group, firstAt, parked, task } }: { readonly group: LetterGroup }
): JSX.Element => (
  <li>
    <div>
      <h3>
        <a href={href("letters", { task, group })}>
          {count(total, "letter")}: <Text>{words(failure.reason)}</Text>
        </a>{" "}
        <Badge of={parked > 0 ? "Parked" : "Waiting"} />
      </h3>
      <p class="muted">
        {failure.category}
        {failure.dependency && (
          <>
            {" "}
            · <Text>{failure.dependency}</Text>
          </>
        )}
        {parked > 0 && parked < total && <> · {number(parked)} parked</>} · first <When at={firstAt} /> ·{" "}
        <code>{group}</code>
      </p>
      <p>
        <Text>{failure.message}</Text>
      </p>
    </div>
    <div class="actions">
      {task !== undefined && (
        <Button question={Questions.retryLetters({ fingerprint: group, task })}>Retry all…</Button>
      )}
      <Button question={Questions.discardLetters({ fingerprint: group, task })}>Discard all…</Button>
    </div>
  </li>
)

const Members = ({ params }: Pick<PageProps, "params">): JSX.Element => (
  <Loaded live={useLive("letters", { task: params.task, fingerprint: params.group, after: params.after })}>
    {({ items, next }) => (
      <>
        <div class="card">
          <Table
            rows={items}
            keyOf={({ id }) => id}
            empty="This group has no letters now."
            columns={[
              {
                title: "Letter",
                cell: ({ id, runId }) => runId === undefined ? <code>{id}</code> : <RunLink id={runId} />
              },
              { title: "State", cell: ({ state }) => <Badge of={state} /> },
              { title: "Failures", kind: "number", cell: ({ failures }) => number(failures) },
              { title: "Filed", cell: ({ createdAt }) => <When at={createdAt} /> },
              {
                title: "Failure and payload",
                kind: "wide",
                cell: ({ failure, payload }) => (
                  <details>
                    <summary>
                      <Text>{failure.message}</Text>
                    </summary>
                    <Json text={payload ?? "null"} />
                  </details>
                )
              },
              {
                title: "Actions",
                kind: "buttons",
                cell: ({ id, task }) => (
                  <div class="actions">
                    {task !== undefined && <Button action={{ _tag: "RetryLetters", ids: [id] }}>Retry</Button>}
                    <Button question={Questions.discardLetters({ ids: [id] })}>Discard…</Button>
                  </div>
                )
              }
            ]}
          />
        </div>
        <Pager page="letters" params={params} next={next} />
      </>
    )}
  </Loaded>
)

export const Letters = ({ params, status }: PageProps): JSX.Element => {
  const { group, task } = params
  return (
    <>
      {group !== undefined && <a class="back" href={href("letters")}>← All groups</a>}
      <Heading
        title="Dead letters"
        aside={group === undefined && <TaskFilter page="letters" params={params} status={status} />}
      >
        Work that failed, by task and cause. A waiting letter is retried by itself, and a parked one needs you.
      </Heading>
      <Loaded live={useLive("groups", { task })}>
        {(all) => {
          const groups = all.filter(({ fingerprint }) => (group ?? fingerprint) === fingerprint)
          return groups.length === 0 && group === undefined
            ? (
              <div class="card">
                <Empty>No dead letters.</Empty>
              </div>
            )
            : [...new Set(groups.map((each) => each.task))].map((name) => (
              <Card key={name ?? ""} title={name === undefined ? "No task" : <Text>{name}</Text>}>
                <ul class="items">
                  {groups.filter((each) => each.task === name).map((each) => (
                    <GroupItem key={each.fingerprint} group={each} />
                  ))}
                </ul>
              </Card>
            ))
        }}
      </Loaded>
      {group !== undefined && <Members params={params} />}
    </>
  )
}
