/**
 * Direction comes before the pool, and the pool before the address, so that NATS permissions can let a worker read only
 * `<namespace>.work.<pool>.*` and write only `<namespace>.back.<pool>.*`.
 */
export type Direction = 'work' | 'back'

export function poolSubject(namespace: string, direction: Direction, pool: string, address: string): string {
  return `${namespace}.${direction}.${pool}.${address}`
}

/** Every key ends in the job's pool and id, so that a worker can be held to writing its own pool's. */
export const jobSubject = (namespace: string, key: string): string => `${namespace}.jobs.${key}`

/** Under this a job's host hears that a write is stored, or that a job is to stop. */
export const jobInbox = (namespace: string, home: string, host: string): string =>
  `${namespace}.job-inbox.${home}.${host}`
