/** Buttons that change the store, the dialog that asks first, and the notice of what happened. */
import { type ComponentChildren, createContext, type JSX } from "preact"
import { useContext, useEffect, useRef, useState } from "preact/hooks"
import type { Action, Outcome } from "../../recovery/Operations.js"
import { type Failure, perform } from "./client.js"
import { count, number } from "./format.js"
import { Text } from "./parts.js"

export interface Question {
  readonly title: string
  /** What will happen, and any fields to fill in. */
  readonly body: ComponentChildren
  readonly confirm: string
  readonly destroys?: boolean
  /** It throws if the fields are not valid. */
  readonly action: (fields: FormData) => Action
  readonly onDone?: () => void
}

interface Desk {
  readonly readOnly: boolean
  readonly act: (action: Action) => Promise<void>
  readonly ask: (question: Question) => void
}

const DeskContext = createContext<Desk>({ readOnly: true, act: async () => {}, ask: () => {} })

const results: Readonly<Record<Action["_tag"], readonly [noun: string, done: string]>> = {
  CancelRuns: ["run", "cancelled"],
  RetryRuns: ["run", "handed to the workers"],
  RemoveRuns: ["run", "removed"],
  PruneRuns: ["run", "pruned"],
  Signal: ["answer", "sent"],
  Review: ["review", "recorded"],
  RetryLetters: ["letter", "made due"],
  DiscardLetters: ["letter", "discarded"],
  ClearHolds: ["hold", "cleared"],
  PauseTask: ["task", "paused"],
  ResumeTask: ["task", "resumed"]
}

const describe = ({ _tag }: Action, { changed, skipped }: Outcome): string => {
  const [noun, done] = results[_tag]
  const [first] = skipped
  const rest = first === undefined
    ? ""
    : skipped.length === 1
    ? first.why
    : `${number(skipped.length)} skipped. ${first.why}`
  return changed.length === 0 ? `Nothing changed. ${rest}` : `${count(changed.length, noun)} ${done}. ${rest}`
}

const isFiltered = (action: Action): boolean =>
  /(?:Runs|Letters)$/.test(action._tag) && action._tag !== "PruneRuns" && !("ids" in action)

const Dialog = ({ onClose, onOutcome, question }: {
  readonly question: Question
  readonly onOutcome: (action: Action, outcome: Outcome) => void
  readonly onClose: () => void
}): JSX.Element => {
  const dialog = useRef<HTMLDialogElement>(null)
  const [problem, setProblem] = useState<string>()
  const [isBusy, setBusy] = useState(false)
  /** What a filter selects, by a dry run. Only these are changed, whatever comes to fit the filter meanwhile. */
  const [selected, setSelected] = useState<{ readonly ids: ReadonlyArray<string>; readonly noun: string }>()

  useEffect(() => {
    dialog.current!.showModal()
    const first = question.destroys ? undefined : dialog.current!.querySelector<HTMLElement>("input, textarea")
    ;(first ?? dialog.current!.querySelector<HTMLElement>("[data-back]"))!.focus()
    const preview = async (): Promise<void> => {
      const action = question.action(new FormData(dialog.current!.querySelector("form")!))
      if (!isFiltered(action)) return
      setBusy(true)
      await perform(action, { dryRun: true }).then(
        ({ changed }) => (setSelected({ ids: changed, noun: results[action._tag][0] }), setBusy(false)),
        ({ message }: Failure) => setProblem(message)
      )
    }
    // A form whose fields are still empty has no action yet, and so nothing to preview.
    preview().catch(() => {})
  }, [])

  const submit = async (form: HTMLFormElement): Promise<void> => {
    setBusy(true)
    try {
      const asked = question.action(new FormData(form))
      const action = selected
        ? { _tag: asked._tag, ids: selected.ids, ..."undo" in asked && { undo: asked.undo } } as Action
        : asked
      const outcome = await perform(action)
      if (outcome.changed.length === 0) return setProblem(describe(action, outcome))
      onOutcome(action, outcome)
      dialog.current!.close()
      question.onDone?.()
    } catch (error) {
      setProblem((error as Failure).message)
    } finally {
      setBusy(false)
    }
  }

  return (
    <dialog ref={dialog} aria-labelledby="question" onClose={onClose}>
      <form onSubmit={(event) => (event.preventDefault(), void submit(event.currentTarget))}>
        <h2 id="question">
          <Text>{question.title}</Text>
        </h2>
        {question.body}
        {selected && (
          <p class="selection">
            This changes <strong>{count(selected.ids.length, selected.noun)}</strong>
            {selected.ids.length > 0 && (
              <>
                : <Text>{selected.ids.slice(0, 3).join(", ") + (selected.ids.length > 3 ? ", …" : "")}</Text>
              </>
            )}
          </p>
        )}
        {problem && (
          <p class="banner" role="alert">
            <Text>{problem}</Text>
          </p>
        )}
        <div class="actions">
          <button type="button" data-back onClick={() => dialog.current!.close()}>Go back</button>
          <button
            type="submit"
            class={question.destroys ? "destroy" : "primary"}
            disabled={isBusy || selected?.ids.length === 0}
          >
            {question.confirm}
          </button>
        </div>
      </form>
    </dialog>
  )
}

const noticeMillis = 8000

export const ActionDesk = (
  { children, readOnly }: { readonly readOnly: boolean; readonly children: ComponentChildren }
): JSX.Element => {
  const [question, ask] = useState<Question>()
  const [notice, setNotice] = useState<{ readonly text: string }>()
  useEffect(() => {
    const timer = setTimeout(() => setNotice(undefined), noticeMillis)
    return () => clearTimeout(timer)
  }, [notice])
  const onOutcome = (action: Action, outcome: Outcome): void => setNotice({ text: describe(action, outcome) })
  const act = (action: Action): Promise<void> =>
    perform(action).then(
      (outcome) => onOutcome(action, outcome),
      ({ message }: Failure) => setNotice({ text: message })
    )
  return (
    <DeskContext.Provider value={{ readOnly, act, ask }}>
      {children}
      {question && <Dialog question={question} onOutcome={onOutcome} onClose={() => ask(undefined)} />}
      <div class="notice" role="status">
        {notice && (
          <p>
            <Text>{notice.text}</Text>
          </p>
        )}
      </div>
    </DeskContext.Provider>
  )
}

/** Does its action at once, or asks its question first. A read-only console shows no such button. */
export const Button = (
  props:
    & { readonly children: string; readonly primary?: boolean }
    & ({ readonly action: Action } | { readonly question: Question })
): JSX.Element | null => {
  const { act, ask, readOnly } = useContext(DeskContext)
  const [isBusy, setBusy] = useState(false)
  const press = (): void => {
    if ("question" in props) return ask(props.question)
    if (isBusy) return
    setBusy(true)
    void act(props.action).finally(() => setBusy(false))
  }
  const look = props.primary ? "primary" : "question" in props && props.question.destroys ? "risky" : undefined
  return readOnly
    ? null
    : <button type="button" class={look} aria-busy={isBusy} onClick={press}>{props.children}</button>
}

/** A field's text as JSON. An empty field is no value. */
export const jsonOf = (fields: FormData, name: string): unknown => {
  const text = String(fields.get(name) ?? "").trim()
  try {
    return text === "" ? undefined : JSON.parse(text)
  } catch {
    throw new Error("That is not valid JSON. Text needs double quotes around it.")
  }
}
