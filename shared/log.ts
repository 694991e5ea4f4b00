import { createRequire } from 'node:module'
import type { Logger } from 'pino'

let logger: Logger | undefined

/** The process's logger, on stderr because stdout carries results. Made on first use, which a quiet run never needs. */
export function log(): Logger {
  if (logger) return logger
  const { pino, destination } = createRequire(import.meta.url)('pino') as typeof import('pino')
  logger = pino({ level: process.env.TOOLFLEET_LOG ?? 'info' }, destination({ dest: 2, sync: true }))
  return logger
}
