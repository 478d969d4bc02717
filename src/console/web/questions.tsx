/** What the console asks before each action that destroys something or needs an answer. */
import type { Approval, Review, State } from "../../recovery/Operations.js"
import { at } from "../../util/read.js"
import { jsonOf, type Question } from "./actions.js"
import { Json, Text } from "./parts.js"

type Runs = { readonly ids: readonly [string] } | {
  readonly state: State | undefined
  readonly task: string | undefined
}
type Letters = { readonly ids: readonly [string] } | {
  readonly fingerprint?: string | undefined
  readonly task: string | undefined
}

const named = (runs: Runs): string => "ids" in runs ? `run ${runs.ids[0].slice(0, 80)}` : "these runs"

export const cancelRuns = (runs: Runs): Question => ({
  title: `Cancel ${named(runs)}?`,
  body: (
    <>
      <p>No further step begins, and the steps in flight are interrupted. A cancelled run cannot be resumed.</p>
      <label class="choice">
        <input type="checkbox" name="undo" defaultChecked /> Undo the steps that are done
      </label>
    </>
  ),
  confirm: "ids" in runs ? "Cancel the run" : "Cancel the runs",
  destroys: true,
  action: (fields) => ({ _tag: "CancelRuns", ...runs, undo: fields.has("undo") })
})

export const abandonUndos = (runId: string): Question => ({
  title: `End run ${runId.slice(0, 80)} without its undos?`,
  body: <p>Whatever is not undone yet stays as it is, for you to reverse by hand.</p>,
  confirm: "End the run",
  destroys: true,
  action: () => ({ _tag: "CancelRuns", ids: [runId], undo: false })
})

export const removeRuns = (runs: Runs): Question => ({
  title: `Remove ${named(runs)}?`,
  body: (
    <p>
      The saved steps and any dead letter are deleted for good, and no undo runs. If the same id is submitted again,
      every step runs again.
    </p>
  ),
  confirm: "Remove for good",
  destroys: true,
  action: () => ({ _tag: "RemoveRuns", ...runs })
})

export const retryRuns = (runs: Runs): Question => ({
  title: `Retry ${named(runs)}?`,
  body: <p>A worker resumes each one after its last saved step.</p>,
  confirm: "Retry",
  action: () => ({ _tag: "RetryRuns", ...runs })
})

export const pruneRuns: Question = {
  title: "Prune the runs that have ended?",
  body: (
    <>
      <p>They are deleted for good. If one of their ids is submitted again, every step runs again.</p>
      <label>
        Keep those of the last this many days{" "}
        <input type="number" name="days" min="0" step="any" defaultValue="30" required />
      </label>
    </>
  ),
  confirm: "Prune",
  destroys: true,
  action: (fields) => ({ _tag: "PruneRuns", olderThanMillis: Number(fields.get("days")) * 86_400_000 })
}

export const retryLetters = (letters: Letters): Question => ({
  title: "Retry these letters?",
  body: <p>They become due at once, with their deliveries counted afresh.</p>,
  confirm: "Retry",
  action: () => ({ _tag: "RetryLetters", ...letters })
})

export const discardLetters = (letters: Letters): Question => ({
  title: "ids" in letters ? "Discard this letter?" : "Discard these letters?",
  body: <p>The work is dropped for good. A run that left a letter ends, and its undos do not run.</p>,
  confirm: "Discard for good",
  destroys: true,
  action: () => ({ _tag: "DiscardLetters", ...letters })
})

export const clearHold = (provider: string): Question => ({
  title: `Clear the hold on ${provider}?`,
  body: <p>Every process sends it requests again. If it still refuses them, the hold comes back.</p>,
  confirm: "Clear the hold",
  action: () => ({ _tag: "ClearHolds", providers: [provider] })
})

const subject = ({ details, name }: Approval) =>
  details === undefined
    ? (
      <p>
        <Text>{name}</Text>
      </p>
    )
    : <Json text={JSON.stringify(details)} />

export const approve = (approval: Approval): Question => ({
  title: `Approve for run ${approval.runId.slice(0, 80)}?`,
  body: subject(approval),
  confirm: "Approve",
  action: () => ({ _tag: "Signal", runId: approval.runId, name: approval.name, value: true })
})

/** An agent's approval can take a reason, which its model is told. */
export const deny = (approval: Approval): Question => ({
  title: `Deny for run ${approval.runId.slice(0, 80)}?`,
  body: (
    <>
      {subject(approval)}
      {at(approval.details, "_tag") === "Approval" && (
        <label>
          Reason for the model (optional) <input name="reason" maxLength={2000} />
        </label>
      )}
    </>
  ),
  confirm: "Deny",
  destroys: true,
  action: (fields) => {
    const reason = String(fields.get("reason") ?? "").trim()
    return {
      _tag: "Signal",
      runId: approval.runId,
      name: approval.name,
      value: reason === "" ? false : { approved: false, reason }
    }
  }
})

export const answer = ({ answer, name, runId }: Approval): Question => ({
  title: `Answer ${name.slice(0, 80)}`,
  body: (
    <>
      {answer && (
        <p>
          The run takes{" "}
          <code>
            <Text>{answer.type}</Text>
          </code>, and ignores anything else.
        </p>
      )}
      <label>
        Value, as JSON <textarea name="value" rows={4} spellcheck={false} />
      </label>
    </>
  ),
  confirm: "Send",
  action: (fields) => ({ _tag: "Signal", runId, name, value: jsonOf(fields, "value") })
})

export const itHappened = ({ runId, step, try: ofTry }: Review): Question => ({
  title: `Record that ${step.slice(0, 80)} took effect`,
  body: (
    <>
      <p>
        The run goes on with this result, and the step does not run again. Leave it empty if the step returns nothing.
      </p>
      <label>
        Result, as JSON <textarea name="result" rows={4} spellcheck={false} />
      </label>
    </>
  ),
  confirm: "Record and resume",
  action: (fields) => ({
    _tag: "Review",
    runId,
    step,
    try: ofTry,
    happened: true,
    result: jsonOf(fields, "result"),
    retry: true
  })
})

export const noEffect = ({ runId, step, try: ofTry }: Review): Question => ({
  title: `Record that ${step.slice(0, 80)} had no effect?`,
  body: <p>The step runs again. If it did take effect, it will have been done twice.</p>,
  confirm: "Run it again",
  destroys: true,
  action: () => ({ _tag: "Review", runId, step, try: ofTry, happened: false, retry: true })
})
