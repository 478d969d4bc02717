import type { JSX } from "preact"
import type { Approval, Review } from "../../../recovery/Operations.js"
import { at, text } from "../../../util/read.js"
import { Button } from "../actions.js"
import { useLive } from "../client.js"
import { count } from "../format.js"
import { Card, Empty, Heading, Json, Loaded, type PageProps, RunLink, TaskFilter, Text, When } from "../parts.js"
import * as Questions from "../questions.js"

const Origin = ({ of: { runId, since, task } }: { readonly of: Approval | Review }): JSX.Element => (
  <>
    <RunLink id={runId} />
    {task !== undefined && (
      <>
        {" "}
        · <Text>{task}</Text>
      </>
    )} · <When at={since} />
  </>
)

export const ApprovalItem = ({ approval }: { readonly approval: Approval }): JSX.Element => {
  const { answer, details, ignored, name, until } = approval
  const tool = at(details, "_tag") === "Approval" ? text(at(details, "tool")) : undefined
  const shown = tool === undefined ? details : at(details, "input")
  return (
    <li>
      <div>
        <h3>
          <Text>{tool === undefined ? name : `An agent asks to call ${tool}`}</Text>
        </h3>
        <p class="muted">
          <Origin of={approval} />
          {until !== undefined && (
            <>
              {" "}
              · expires <When at={until} />
            </>
          )}
        </p>
        {shown !== undefined && <Json text={JSON.stringify(shown)} />}
        {ignored > 0 && <p class="banner warn">The run ignored {count(ignored, "answer")} of the wrong type.</p>}
      </div>
      <div class="actions">
        {answer?.isYesOrNo
          ? (
            <>
              <Button primary question={Questions.approve(approval)}>Approve…</Button>
              <Button question={Questions.deny(approval)}>Deny…</Button>
            </>
          )
          : <Button primary question={Questions.answer(approval)}>Answer…</Button>}
      </div>
    </li>
  )
}

export const ReviewItem = ({ review }: { readonly review: Review }): JSX.Element => (
  <li>
    <div>
      <h3>
        Did <Text>{`“${review.step}”`}</Text> take effect?
      </h3>
      <p class="muted">
        <Origin of={review} />
      </p>
      <p>
        <Text>{review.message}</Text>
      </p>
    </div>
    <div class="actions">
      <Button primary question={Questions.itHappened(review)}>It took effect…</Button>
      <Button question={Questions.noEffect(review)}>It had no effect…</Button>
    </div>
  </li>
)

export const Inbox = ({ params, status }: PageProps): JSX.Element => (
  <>
    <Heading title="Inbox" aside={<TaskFilter page="inbox" params={params} status={status} />}>
      Runs that go no further until a person answers, the oldest first.
    </Heading>
    <Loaded live={useLive("inbox", { task: params.task })}>
      {({ approvals, more, reviews }) => (
        <>
          <Card title="Approvals">
            {approvals.length === 0 && <Empty>No run waits for an approval.</Empty>}
            <ul class="items">
              {approvals.map((each) => <ApprovalItem key={each.runId + each.name} approval={each} />)}
            </ul>
          </Card>
          <Card title="Reviews">
            {reviews.length === 0 && <Empty>No step has an unknown outcome.</Empty>}
            <ul class="items">{reviews.map((each) => <ReviewItem key={each.runId + each.step} review={each} />)}</ul>
          </Card>
          {more && <Empty>More appear as these are answered.</Empty>}
        </>
      )}
    </Loaded>
  </>
)
