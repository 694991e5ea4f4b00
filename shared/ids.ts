import { randomBytes } from 'node:crypto'

/** Names one life of one process. Safe as a NATS subject token. */
export function newBootId(): string {
  return randomBytes(6).toString('hex')
}

export const BOOT_ID = /^[0-9a-z]{1,32}$/
