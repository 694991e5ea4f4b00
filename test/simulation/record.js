import assert from 'node:assert/strict'
import { FAILURE_CODES } from '../../dist/shared/failures.js'

/** What one call is to do, what became of it, and the guarantees that tie the two together. */
export class Record {
  starts = 0
  running = 0
  /** `ok`, or the failure's code. */
  ending = undefined
  /** Nothing of it may run from now on. */
  #isOver = false

  constructor(plan) {
    Object.assign(this, plan)
  }

  started() {
    this.starts++
    this.running++
    assert.ok(this.starts <= (this.isIdempotent ? 3 : 1), `${this.id} was started ${this.starts} times`)
    assert.ok(!this.#isOver, `${this.id} was started after it had ended as ${this.ending}`)
  }

  ended(ending) {
    assert.equal(this.ending, undefined, `${this.id} ended twice`)
    this.ending = ending
    const ran = ending === 'ok' ? 'yes' : FAILURE_CODES[ending].ran
    if (ran === 'no') assert.equal(this.starts, 0, `${this.id} ran, yet ended as ${ending}`)
    if (ran === 'yes') assert.ok(this.starts > 0, `${this.id} never ran, yet ended as ${ending}`)
    // A run that was given up can overlap the one that succeeded.
    this.#isOver = ran !== 'maybe' && !(ending === 'ok' && this.isIdempotent)
    if (this.#isOver) assert.equal(this.running, 0, `${this.id} still runs, yet ended as ${ending}`)
    if (ending.startsWith('ABORTED')) assert.ok(this.wasCancelled, `${this.id} was never cancelled`)
  }
}
