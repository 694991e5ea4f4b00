import { performance } from 'node:perf_hooks'

/** A token bucket. It reads the clock and sets no timer, so it also works inside a loop that never yields. */
export class Budget {
  private readonly burst: number
  private readonly perMs: number
  private left: number
  private countedAt = performance.now()

  constructor(burst: number, perSecond: number) {
    this.burst = this.left = burst
    this.perMs = perSecond / 1000
  }

  spend(cost = 1): boolean {
    const now = performance.now()
    this.left = Math.min(this.burst, this.left + (now - this.countedAt) * this.perMs)
    this.countedAt = now
    if (this.left < cost) return false
    this.left -= cost
    return true
  }
}
