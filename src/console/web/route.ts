/** The page and its filters live in the address's fragment, so that a view can be bookmarked and the back button works. */
import { useEffect, useState } from "preact/hooks"
import { type Params, queryOf } from "./client.js"

export interface Route {
  readonly page: string
  readonly params: Params
}

export const href = (page: string, params: Params = {}): string => `#/${page}?${queryOf(params)}`.replace(/\?$/, "")

export const go = (page: string, params?: Params): void => void (location.hash = href(page, params))

const current = (): Route => {
  const [, page = "", query] = /^#\/(\w*)(.*)$/s.exec(location.hash) ?? []
  return { page, params: Object.fromEntries(new URLSearchParams(query)) }
}

export const useRoute = (): Route => {
  const [route, setRoute] = useState(current)
  useEffect(() => {
    const follow = (): void => setRoute(current())
    follow()
    addEventListener("hashchange", follow)
    return () => removeEventListener("hashchange", follow)
  }, [])
  return route
}
