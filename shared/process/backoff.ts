import { performance } from 'node:perf_hooks'

/** What ran this long without failing was not in a crash loop. */
const STABLE_AFTER_MS = 10_000
const MAX_WAIT_MS = 10_000

/** Spaces out the restarts of something that keeps failing. */
export class Backoff {
  /** On the clock of `performance.now`. */
  nextTryAt = 0
  private failures = 0

  /** Gives the wait before the next try. The first is immediate, and a crash loop slows to one try in ten seconds. */
  fail(): number {
    const now = performance.now()
    this.failures = now - this.nextTryAt > STABLE_AFTER_MS ? 1 : this.failures + 1
    const waitMs = this.failures === 1 ? 0 : Math.min(MAX_WAIT_MS, 50 * 2 ** (this.failures - 1))
    this.nextTryAt = now + waitMs
    return waitMs
  }
}
