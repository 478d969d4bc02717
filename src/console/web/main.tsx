/** The frame around the pages: navigation, the token, and whether what is shown is up to date. */
import { type JSX, render } from "preact"
import { useEffect, useRef } from "preact/hooks"
import type { Status } from "../../recovery/Operations.js"
import type { Session } from "../api.js"
import { ActionDesk } from "./actions.js"
import { refresh, takeToken, useLive } from "./client.js"
import { number } from "./format.js"
import { History } from "./pages/History.js"
import { Inbox } from "./pages/Inbox.js"
import { Incidents } from "./pages/Incidents.js"
import { Letters } from "./pages/Letters.js"
import { Overview } from "./pages/Overview.js"
import { Providers } from "./pages/Providers.js"
import { Run } from "./pages/Run.js"
import { Runs } from "./pages/Runs.js"
import { Empty, type PageProps, Text, When } from "./parts.js"
import { href, useRoute } from "./route.js"

interface Section {
  readonly page: string
  readonly title: string
  readonly View: (props: PageProps) => JSX.Element
  /** How many things in it need a look. */
  readonly count?: (status: Status) => number | undefined
}

const sections: ReadonlyArray<Section> = [
  { page: "", title: "Overview", View: Overview, count: ({ problems }) => problems.length },
  { page: "runs", title: "Runs", View: Runs },
  { page: "inbox", title: "Inbox", View: Inbox, count: ({ reviews, runs }) => reviews + (runs.Waiting ?? 0) },
  { page: "letters", title: "Letters", View: Letters, count: ({ letters }) => letters.Parked },
  { page: "providers", title: "Providers", View: Providers, count: ({ holds }) => holds.length },
  { page: "incidents", title: "Incidents", View: Incidents, count: ({ incidents }) => incidents.length },
  { page: "history", title: "History", View: History }
]

const SignIn = (): JSX.Element => (
  <form
    class="card sign-in"
    onSubmit={(event) => {
      event.preventDefault()
      localStorage.setItem("token", String(new FormData(event.currentTarget).get("token")).trim())
      refresh()
    }}
  >
    <h1>This console needs its token</h1>
    <p class="muted">
      Open the address that <code>effect-resilience console</code> printed, or paste the token from it.
    </p>
    <label>
      Token <input name="token" type="password" required pattern="\s*[!-~]+\s*" autocomplete="off" />
    </label>
    <button type="submit" class="primary">Open the console</button>
  </form>
)

const About = ({ session: { operator, readOnly, store } }: { readonly session: Session }): JSX.Element => (
  <footer>
    {readOnly ? <span class="badge warn">Read-only</span> : (
      <label>
        Acting as
        <input
          maxLength={100}
          placeholder={operator}
          defaultValue={localStorage.getItem("operator") ?? ""}
          onInput={({ currentTarget }) => localStorage.setItem("operator", currentTarget.value)}
        />
      </label>
    )}
    <p>
      Store: <Text>{store}</Text>
    </p>
  </footer>
)

const App = (): JSX.Element => {
  const { page, params } = useRoute()
  const [{ data: session }, { data: status, failure }] = [useLive("session"), useLive("status")]
  const section = sections.find((each) => each.page === (page === "run" ? "runs" : page)) ?? sections[0]!
  const View = page === "run" ? Run : section.View
  const main = useRef<HTMLElement>(null)
  const problems = status?.problems.length
  useEffect(() => void (document.title = `${problems ? `(${problems}) ` : ""}${section.title} · effect-resilience`), [
    problems,
    section
  ])
  // A link that was followed may be gone from the page, and the keyboard must go on from the new page's top.
  useEffect(() => {
    if (page !== "" && document.activeElement === document.body) main.current?.focus({ preventScroll: true })
    scrollTo(0, 0)
  }, [page, params.id, params.group, params.after])

  if (failure?.status === 401) return <SignIn />
  return (
    <ActionDesk readOnly={session?.readOnly ?? true}>
      <button type="button" class="skip" onClick={() => main.current?.focus()}>Skip to the content</button>
      <div class="frame">
        <header class="brand">
          <strong>effect-resilience</strong>
          <span class={`pulse ${failure ? "bad" : "good"}`}>{failure ? "Offline" : "Live"}</span>
        </header>
        <nav class="sections" aria-label="Sections">
          {sections.map((each) => {
            const count = status && each.count?.(status)
            return (
              <a key={each.page} href={href(each.page)} aria-current={each === section ? "page" : undefined}>
                {each.title} {count ? <span>{number(count)}</span> : null}
              </a>
            )
          })}
        </nav>
        <main ref={main} tabIndex={-1}>
          {failure && (
            <p class="banner" role="alert">
              <Text>{failure.message}</Text> {status && (
                <>
                  What you see was read <When at={status.at} />.
                </>
              )}
            </p>
          )}
          {status ? <View status={status} params={params} /> : !failure && <Empty>Loading…</Empty>}
        </main>
        {session && <About session={session} />}
      </div>
    </ActionDesk>
  )
}

takeToken()
render(<App />, document.body)
