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

/** A span's start, in whole microseconds: the Zipkin exporter would send the fraction, which Jaeger refuses. */
export function spanStart(ms: number): [seconds: number, nanoseconds: number] {
  const seconds = Math.floor(ms / 1000)
  return [seconds, Math.floor((ms - seconds * 1000) * 1000) * 1000]
}
