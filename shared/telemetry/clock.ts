import { performance } from 'node:perf_hooks'

const MAX_DRIFT_MS = 3

let origin = performance.timeOrigin

/** Milliseconds since the epoch, finer than `Date.now()`, which it follows when the system's clock is set. */
export function epochMs(monotonicMs?: number): number {
  const now = performance.now()
  const wall = Date.now() + 0.5
  if (Math.abs(origin + now - wall) > MAX_DRIFT_MS) origin = wall - now
  return origin + (monotonicMs ?? now)
}
