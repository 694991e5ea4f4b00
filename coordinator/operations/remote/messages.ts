import type { Asker } from '../operation.ts'

export const VERSION = 1
/** A watch ends this long after it was last asked for, so that a watcher who vanishes stops costing anything. */
export const LEASE_MS = 6000

export interface Question {
  version: number
  /** Numbers an asker's questions. Asking for a watch again under its number renews it. */
  number: number
  /** An operation's name, `jobs`, `watch` or `unwatch`. */
  name: string
  params: object
  asker: Asker
}

export interface Reply {
  number: number
  /** An operation's answer, or a pulse of a watch. */
  answer?: unknown
  error?: string
}

export interface Hello {
  leaving: boolean
}
