/** The page's link to its server: the token, requests, and data that keeps itself up to date. */
import { useEffect, useState } from "preact/hooks"
import type * as Operations from "../../recovery/Operations.js"
import type { Session } from "../api.js"

export type Params = Readonly<Record<string, string | undefined>>

interface Answers {
  readonly session: Session
  readonly status: Operations.Status
  readonly runs: Operations.Page<Operations.RunRow>
  readonly run: Operations.RunDetails
  readonly inbox: Operations.Inbox
  readonly groups: ReadonlyArray<Operations.LetterGroup>
  readonly letters: Operations.Page<Operations.LetterRow>
  readonly history: ReadonlyArray<Operations.HistoryEntry>
}

export interface Failure {
  /** 0 if the server could not be reached. */
  readonly status: number
  readonly message: string
}

export const queryOf = (params: Params): string =>
  new URLSearchParams(Object.entries(params).flatMap(([name, value]) => value === undefined ? [] : [[name, value]]))
    .toString()

/** Moves the token out of the address bar, where it could be seen or copied by mistake. */
export const takeToken = (): void => {
  const token = new URLSearchParams(location.search).get("token")
  if (token === null) return
  localStorage.setItem("token", token)
  history.replaceState(null, "", location.pathname + location.hash)
}

const readTimeoutMillis = 30_000

const request = async <A>(path: string, body?: unknown): Promise<A> => {
  const response = await fetch(`api/${path}`, {
    headers: { authorization: `Bearer ${localStorage.getItem("token") ?? ""}`, "content-type": "application/json" },
    ...body === undefined
      ? { signal: AbortSignal.timeout(readTimeoutMillis) }
      : { method: "POST", body: JSON.stringify(body) }
  }).catch(() => Promise.reject({ status: 0, message: "The console's server does not answer." }))
  const answer = await response.json()
  return response.ok ? answer : Promise.reject({ status: response.status, message: answer.message })
}

const changes = new EventTarget()

/** Has everything on the page read again now. */
export const refresh = (): void => void changes.dispatchEvent(new Event("change"))

export const perform = (action: Operations.Action, { dryRun = false } = {}): Promise<Operations.Outcome> =>
  request<Operations.Outcome>("perform", { action, dryRun, by: localStorage.getItem("operator") ?? undefined })
    .finally(() => dryRun || refresh())

export interface Live<A> {
  /** The last answer, which stays while later requests fail. */
  readonly data?: A | undefined
  readonly failure?: Failure | undefined
}

const everyMillis = 2000

/** A page spends at most a tenth of its time waiting for the store, and none while it is hidden. */
export const useLive = <Name extends keyof Answers>(name: Name, params: Params = {}): Live<Answers[Name]> => {
  const path = `${name}?${queryOf(params)}`
  const [state, setState] = useState<Live<Answers[Name]> & { readonly path: string }>({ path })
  useEffect(() => {
    let timer: number | undefined
    let round = 0
    const load = async (): Promise<void> => {
      clearTimeout(timer)
      const [mine, startedAt] = [++round, performance.now()]
      const next: Live<Answers[Name]> = await request<Answers[Name]>(path).then(
        (data) => ({ data }),
        (failure: Failure) => ({ failure })
      )
      if (mine !== round) return
      setState((was) => ({
        path,
        data: was.path === path && next.failure?.status !== 404 ? was.data : undefined,
        ...next
      }))
      const waitMillis = next.failure ? everyMillis : Math.max(everyMillis, 10 * (performance.now() - startedAt))
      if (!document.hidden) timer = window.setTimeout(load, waitMillis)
    }
    const wake = (): void => void (document.hidden || load())
    void load()
    changes.addEventListener("change", load)
    document.addEventListener("visibilitychange", wake)
    return () => {
      round++
      clearTimeout(timer)
      changes.removeEventListener("change", load)
      document.removeEventListener("visibilitychange", wake)
    }
  }, [path])
  return state.path === path ? state : {}
}
