/** The pieces that pages are made of. Outside text is only ever a text node. */
import type { ComponentChildren, JSX } from "preact"
import type { Status } from "../../recovery/Operations.js"
import { printable } from "../../util/printable.js"
import type { Live, Params } from "./client.js"
import { duration, indented, words } from "./format.js"
import { go, href } from "./route.js"

export interface PageProps {
  readonly status: Status
  readonly params: Params
}

type Tone = "bad" | "warn" | "good" | "busy" | "plain"

const tones: Readonly<Record<Exclude<Tone, "plain">, ReadonlyArray<string>>> = {
  bad: [
    "Stuck",
    "Abandoned",
    "Failed",
    "Parked",
    "Damaged",
    "NoWorker",
    "Budget",
    "Page",
    "Frozen",
    "Held",
    "Incident"
  ],
  warn: [
    "Waiting",
    "Review",
    "Backlog",
    "Unknown",
    "Paused",
    "Ticket",
    "Cancelling",
    "Burning",
    "Interrupted",
    "Approval"
  ],
  good: ["Finished", "Done", "Healthy"],
  busy: ["Running", "Queued", "Due", "Leased"]
}

export const toneOf = (name: string): Tone =>
  (Object.keys(tones) as Array<keyof typeof tones>).find((tone) => tones[tone].includes(name)) ?? "plain"

export const Badge = ({ of }: { readonly of: string }): JSX.Element =>
  <span class={`badge ${toneOf(of)}`}>{words(of)}</span>

/** Outside text, with no mark that could reorder or hide what is around it. */
export const Text = ({ children }: { readonly children: string | undefined }): JSX.Element =>
  children === undefined ? <span class="muted">–</span> : <bdi>{printable(children)}</bdi>

export const When = ({ at }: { readonly at: number | undefined }): JSX.Element => {
  const date = new Date(at || NaN)
  if (Number.isNaN(date.getTime())) return <span class="muted">–</span>
  const ago = Date.now() - date.getTime()
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {Math.abs(ago) < 1000 ? "just now" : ago > 0 ? `${duration(ago)} ago` : `in ${duration(-ago)}`}
    </time>
  )
}

export const RunLink = ({ id }: { readonly id: string }): JSX.Element => (
  <a class="id" href={href("run", { id })}>
    <Text>{id}</Text>
  </a>
)

export const Json = ({ text }: { readonly text: string }): JSX.Element => (
  <pre tabIndex={0}>{printable(indented(text))}</pre>
)

interface Titled {
  readonly title: ComponentChildren
  readonly aside?: ComponentChildren
  readonly children?: ComponentChildren
}

export const Heading = ({ aside, children, title }: Titled): JSX.Element => (
  <header class="heading">
    <div>
      <h1>{title}</h1>
      {children && <p class="muted">{children}</p>}
    </div>
    {aside && <div class="actions">{aside}</div>}
  </header>
)

export const Card = ({ aside, children, title }: Titled): JSX.Element => (
  <section class="card">
    <header>
      <h2>{title}</h2>
      {aside && <div class="actions">{aside}</div>}
    </header>
    {children}
  </section>
)

export const Empty = ({ children }: { readonly children: ComponentChildren }): JSX.Element => (
  <p class="empty">{children}</p>
)

export const Loaded = <A,>(
  { children, live: { data, failure } }: { readonly live: Live<A>; readonly children: (data: A) => ComponentChildren }
): JSX.Element => (
  <>
    {failure && (
      <p class="banner" role="alert">
        <Text>{failure.message}</Text>
      </p>
    )}
    {data === undefined ? !failure && <Empty>Loading…</Empty> : children(data)}
  </>
)

export interface Column<Row> {
  readonly title: string
  readonly cell: (row: Row) => ComponentChildren
  readonly kind?: "number" | "wide" | "buttons"
}

/** On a narrow screen each row becomes a card, whose cells carry their own titles. */
export const Table = <Row,>({ columns, empty, keyOf, rows }: {
  readonly rows: ReadonlyArray<Row>
  readonly columns: ReadonlyArray<Column<Row>>
  readonly keyOf: (row: Row) => string
  readonly empty: ComponentChildren
}): JSX.Element =>
  rows.length === 0 ? <Empty>{empty}</Empty> : (
    <table>
      <thead>
        <tr>
          {columns.map(({ kind, title }) => (
            <th key={title} scope="col" class={kind}>
              <span class={kind === "buttons" ? "unseen" : undefined}>{title}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>
            {columns.map(({ cell, kind, title }) => <td key={title} class={kind} data-title={title}>{cell(row)}</td>)}
          </tr>
        ))}
      </tbody>
    </table>
  )

export const TaskFilter = ({ page, params, status }: PageProps & { readonly page: string }): JSX.Element => (
  <select
    aria-label="Task"
    value={params.task ?? ""}
    onChange={({ currentTarget: { value } }) => go(page, { ...params, task: value || undefined, after: undefined })}
  >
    <option value="">All tasks</option>
    {status.tasks.map(({ name }) => <option key={name} value={name}>{printable(name)}</option>)}
  </select>
)

export const Pager = (
  { next, page, params }: { readonly page: string; readonly params: Params; readonly next: string | undefined }
): JSX.Element | null =>
  next === undefined && params.after === undefined ? null : (
    <nav class="pager" aria-label="Pages">
      {params.after !== undefined && (
        <a class="button" href={href(page, { ...params, after: undefined })}>First page</a>
      )}
      {next !== undefined && <a class="button" href={href(page, { ...params, after: next })}>Next page</a>}
    </nav>
  )
