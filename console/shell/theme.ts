import { useEffect, useLayoutEffect, useState } from 'preact/hooks'

export type Theme = 'light' | 'dark'

const STORAGE_KEY = 'toolfleet.theme'
const prefersDark = matchMedia('(prefers-color-scheme: dark)')
const systemTheme = (): Theme => (prefersDark.matches ? 'dark' : 'light')

/** Follows the system until the user picks the other theme, and again once they switch back. */
export function useTheme(): [Theme, () => void] {
  const [system, setSystem] = useState(systemTheme)
  const [chosen, setChosen] = useState(() => localStorage.getItem(STORAGE_KEY))
  const theme = chosen === 'light' || chosen === 'dark' ? chosen : system

  useEffect(() => {
    const update = () => setSystem(systemTheme())
    prefersDark.addEventListener('change', update)
    return () => prefersDark.removeEventListener('change', update)
  }, [])
  useLayoutEffect(() => void (document.documentElement.dataset.theme = theme), [theme])

  function toggle() {
    const next = theme === 'dark' ? 'light' : 'dark'
    if (next === system) localStorage.removeItem(STORAGE_KEY)
    else localStorage.setItem(STORAGE_KEY, next)
    setChosen(localStorage.getItem(STORAGE_KEY))
  }
  return [theme, toggle]
}
