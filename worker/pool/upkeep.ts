import { performance } from 'node:perf_hooks'
import { setTimeout as delay } from 'node:timers/promises'
import { log } from '../../shared/log.ts'
import type { PoolSpec } from '../../shared/process/pool-spec.ts'
import type { Slots } from '../bridge/slots.ts'
import type { Stopper } from './stopper.ts'
import type { PoolThread } from './thread.ts'
import type { ThreadSet } from './thread-set.ts'

const UNLOAD_MS = 1000
const MIN_BLOCKED_MS = 2000

/** Looks after threads between calls: replaces those that will never serve, and lets go of those that are not needed. */
export class Upkeep {
  private readonly spec: PoolSpec
  private readonly threads: ThreadSet
  private readonly slots: Slots
  private readonly stopper: Stopper
  private readonly unloading = new Map<PoolThread, () => void>()

  constructor(spec: PoolSpec, threads: ThreadSet, slots: Slots, stopper: Stopper) {
    this.spec = spec
    this.threads = threads
    this.slots = slots
    this.stopper = stopper
  }

  run(): void {
    const now = performance.now()
    for (const thread of this.threads.all) if (thread.state === 'serving') this.watchBlocked(thread, now)
    this.threads.keepMinimum()
    const surplus = this.threads.surplus()
    // Its end would be that of a server, say, which a finished call has left running on purpose.
    if (surplus?.hasSpawned) void surplus.recheckSpawned()
    else if (surplus) void this.unload(surplus, UNLOAD_MS)
  }

  /** Gives the thread's plugins up to `waitMs` to release what they hold. */
  async unload(thread: PoolThread, waitMs: number): Promise<void> {
    thread.state = 'retiring'
    thread.post({ type: 'unload' })
    await Promise.race([new Promise<void>((resolve) => this.unloading.set(thread, resolve)), delay(waitMs)])
    this.unloading.delete(thread)
    thread.terminate()
  }

  noteUnloaded(thread: PoolThread): void {
    this.unloading.get(thread)?.()
  }

  /** No deadline covers a loop that a finished call has left behind, and it would keep its thread for ever. */
  private watchBlocked(thread: PoolThread, now: number): void {
    const { first } = thread.calls
    const isBehind = first ? this.slots.isWaiting(first.slot, first.ticket) : thread.stalled
    if (!isBehind || thread.pins > 0) {
      thread.blockedSince = undefined
    } else if (thread.blockedSince === undefined) {
      thread.blockedSince = now
      thread.ping(() => (thread.blockedSince = undefined))
    } else if (now - thread.blockedSince >= Math.max(MIN_BLOCKED_MS, this.spec.limits.workerLostMs)) {
      log().warn({ pool: this.spec.pool.name }, 'replacing a thread that is blocked although no call is running on it')
      thread.fate ??= 'killed'
      this.stopper.kill(thread)
    }
  }
}
