import { useEffect, useState } from 'preact/hooks'

/** `#/calls?state=failed&id=ID`. It lives in the fragment, so that one static page serves every view. */
export interface Route {
  page: string
  /** The call, job or tool that is open beside the list. */
  id?: string
  query: Record<string, string | undefined>
}

export function hrefOf({ page, id, query = {} }: Pick<Route, 'page' | 'id'> & Partial<Route>): string {
  const entries = Object.entries({ ...query, id }).filter((entry): entry is [string, string] => Boolean(entry[1]))
  return entries.length > 0 ? `#/${page}?${new URLSearchParams(entries).toString()}` : `#/${page}`
}

function currentRoute(): Route {
  const [, page, search] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash)!
  const { id, ...query } = Object.fromEntries(new URLSearchParams(search))
  return { page: page!, id, query }
}

/** Changes a filter without adding a step to the browser's history. */
export function setQuery(changes: Route['query']): void {
  const route = currentRoute()
  history.replaceState(null, '', hrefOf({ ...route, query: { ...route.query, ...changes } }))
  dispatchEvent(new HashChangeEvent('hashchange'))
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute)
  useEffect(() => {
    const update = () => setRoute(currentRoute())
    update()
    addEventListener('hashchange', update)
    return () => removeEventListener('hashchange', update)
  }, [])
  return route
}
