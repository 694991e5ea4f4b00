import { type Context, createContext, runInContext } from 'node:vm'

const ALLOWED_MS = 500
/** Steps of some ten nanoseconds each. Less work than this is not worth a look at the clock. */
const UNTIMED_STEPS = 1_000_000

/** The time that one validation has for its costly keywords. Past it, these methods throw a `RangeError`. */
export class Allowance {
  private steps = 0
  private deadline: number | undefined
  private context: Context | undefined

  spend(steps: number): void {
    this.steps += steps
    if (this.steps >= UNTIMED_STEPS) this.remainingMs()
  }

  /** For work of at most `steps` that cannot look at the clock. It may be cut off at any point. */
  limit(steps: number, work: () => boolean): boolean {
    if (steps < UNTIMED_STEPS) {
      this.spend(steps)
      return work()
    }
    const context = Object.assign((this.context ??= createContext()), { work })
    try {
      return runInContext('work()', context, { timeout: this.remainingMs() }) as boolean
    } catch (cause) {
      throw new RangeError('out of time', { cause })
    }
  }

  private remainingMs(): number {
    const now = performance.now()
    this.steps = 0
    this.deadline ??= now + ALLOWED_MS
    if (now >= this.deadline) throw new RangeError('out of time')
    return Math.ceil(this.deadline - now)
  }
}
