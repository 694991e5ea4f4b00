import { performance } from 'node:perf_hooks'
import type { ToolExecutionResult } from '../../shared/contract/types.ts'
import type { Fleet } from '../fleet.ts'
import type { Call } from '../pipeline/call.ts'
import { CallRecord, isNotable } from './calls/record.ts'
import { observeEnds } from './live/observe.ts'
import { type Second, Tally } from './live/tally.ts'
import { keepLogs } from './log-book.ts'
import { Ring } from './ring.ts'

const MIB = 1024 * 1024
const SECONDS_KEPT = 300
const CALLS_KEPT = 1000

const newShelf = () => ({ ring: new Ring<CallRecord>(CALLS_KEPT, 16 * MIB), addedThisSecond: 0 })

const histories = new WeakMap<Fleet, History>()

export function historyOf(fleet: Fleet): History | undefined {
  return histories.get(fleet)
}

/** From now on `fleet` remembers its latest calls, log lines and rates. */
export function keepHistory(fleet: Fleet): void {
  histories.set(fleet, new History(fleet))
  keepLogs(fleet, 10_000, 8 * MIB)
}

class History {
  /** Those lately listed to an operator, who may open one after a busy fleet has long replaced it. */
  readonly listed = new Ring<CallRecord>(2000, 16 * MIB)
  readonly seconds: Second[] = []
  /** Failed and slow calls are kept apart, or a busy fleet's quick successes would push them out at once. */
  private readonly notable = newShelf()
  private readonly ordinary = newShelf()
  private readonly tally = new Tally()

  constructor(fleet: Fleet) {
    const timer = setInterval(() => {
      if (this.seconds.push(this.tally.take(fleet)) > SECONDS_KEPT) this.seconds.shift()
      this.notable.addedThisSecond = this.ordinary.addedThisSecond = 0
    }, 1000).unref()
    fleet.closers.push(
      () => clearInterval(timer),
      observeEnds(fleet, (call, result) => this.add(call, result)),
    )
  }

  /** Newest first. */
  calls(): CallRecord[] {
    const endOf = (record: CallRecord) => record.startedAt + record.totalMs
    return [...this.notable.ring.list(), ...this.ordinary.ring.list()].sort((a, b) => endOf(b) - endOf(a))
  }

  private add(call: Call, result: ToolExecutionResult): void {
    const totalMs = performance.now() - call.startedAt
    const shelf = isNotable(totalMs, result.isError) ? this.notable : this.ordinary
    this.tally.add(totalMs, result.isError)
    // More would be pushed out before anyone could look, and keeping each is a tenth of a quick call's cost.
    if (shelf.addedThisSecond++ < CALLS_KEPT) shelf.ring.push(new CallRecord(call, result).withParts(call, result))
  }
}
