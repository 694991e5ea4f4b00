import { performance } from 'node:perf_hooks'
import { setTimeout as delay } from 'node:timers/promises'
import type { PoolConfig } from '../../shared/config/types.ts'
import { log } from '../../shared/log.ts'
import type { PoolSpec } from '../../shared/process/pool-spec.ts'
import { toolNameOf } from '../../shared/wire/contract-name.ts'
import type { Executor, PoolCall } from '../sessions/executor.ts'
import { PoolReporter } from '../telemetry/pool-reporter.ts'
import { type FromThread, OUTCOME_ROW } from '../thread-protocol.ts'
import { CallTable } from './call-table.ts'
import type { JobHost, JobThreads } from './job-host.ts'
import { Scheduler } from './scheduler.ts'
import { endingOfStopped, Stopper } from './stopper.ts'
import type { PoolThread, ThreadEvents } from './thread.ts'
import { ThreadSet } from './thread-set.ts'

export interface ThreadPoolEvents {
  /** What its threads serve has changed. The first time, the pool has started. */
  contracts(contracts: string[]): void
  startFailed(message: string): void
  room(): void
  /** A thread will not die, so only the end of the process can stop its work. */
  stuck(): void
}

type MessageOf<T> = Extract<FromThread, { type: T }>

/** Runs a pool's calls on its threads, and turns what the threads report into what the sessions send. */
export class ThreadPool implements Executor, ThreadEvents {
  readonly threads: ThreadSet
  readonly reporter: PoolReporter
  /** Present under `jobs: true`. */
  jobs: JobHost | undefined
  private readonly config: PoolConfig
  private readonly events: ThreadPoolEvents
  private readonly table = new CallTable()
  private readonly scheduler: Scheduler
  private readonly stopper: Stopper
  /** Why each of these calls brought its thread down. */
  private readonly culprits = new WeakMap<PoolCall, string>()
  private readonly unloading = new Map<PoolThread, () => void>()
  private offered: string | undefined

  constructor(id: string, spec: PoolSpec, events: ThreadPoolEvents) {
    const config = spec.pool
    this.config = config
    this.events = events
    this.reporter = new PoolReporter(config.name, id, this.table)
    this.threads = new ThreadSet(id, spec, this.table.slots, this)
    this.scheduler = new Scheduler(this.table, this.threads, config, (deadline) => this.stopper.watchDeadline(deadline))
    this.stopper = new Stopper(this.table, this.threads, this.scheduler)
    this.threads.grow(1)
  }

  get jobThreads(): JobThreads {
    return {
      pinned: (thread) => {
        if (thread.agent === undefined && this.scheduler.reclaim(thread).length > 0) this.scheduler.schedule()
      },
      unpinned: (thread) => {
        this.stopper.endIfRetired(thread)
        this.afterProgress()
      },
      retire: (thread) => this.stopper.retire(thread),
      kill: (thread) => this.stopper.kill(thread),
    }
  }

  get isBusy(): boolean {
    return this.threads.all.some((thread) => thread.calls.size > 0)
  }

  run(calls: PoolCall[]): void {
    const now = performance.now()
    for (const call of calls) {
      if (this.table.add(call)) this.scheduler.add(call, now)
      else call.session.end(call, call.nested ? 'overflow' : 'refused', 'its worker holds as many calls as it can')
    }
    this.scheduler.schedule()
  }

  cancel(call: PoolCall): void {
    if (this.table.has(call)) this.stopper.stop(call, 'cancel')
  }

  answer(call: PoolCall, request: number, json: string): void {
    const thread = this.table.threadOf(call)
    if (!thread || call.openAsks === 0) return
    if (--call.openAsks === 0) thread.askingCalls--
    thread.post({ type: 'answer', request, json })
  }

  /** Keeps the number of threads right. Due a few times a second. */
  maintain(): void {
    this.threads.keepMinimum()
    const surplus = this.threads.surplus()
    if (surplus) void this.unload(surplus, 1000)
  }

  /** Gives the plugins of idle threads up to `waitMs` to release what they hold. */
  async unloadAll(waitMs: number): Promise<void> {
    await Promise.all(this.threads.all.filter((thread) => thread.isIdle).map((thread) => this.unload(thread, waitMs)))
  }

  message(thread: PoolThread, message: FromThread): void {
    switch (message.type) {
      case 'outcomes':
        return this.takeOutcomes(thread, message)
      case 'contracts':
        return this.takeContracts(thread, message)
      case 'sources':
        this.threads.sources ??= message.sources
        return
      case 'failed':
        thread.terminate()
        return this.failStart(message.message)
      case 'unloaded':
        return this.unloading.get(thread)?.()
      case 'crashed':
        return this.takeCrash(thread, message)
      case 'log':
      case 'dropping':
      case 'dropped':
      case 'span':
        return this.reporter.take(thread, message)
      case 'job':
        return this.jobs?.take(thread, message.event)
      case 'job-unwanted':
        return this.jobs?.stop({ id: message.id })
      default:
        return this.forward(thread, message)
    }
  }

  ended(thread: PoolThread, reason: string, stuck: boolean): void {
    this.threads.remove(thread)
    this.reporter.threadEnded(thread, reason)
    // A thread that never reported its tools died while loading them.
    if (thread.contracts.size === 0 && !thread.terminated)
      this.failStart(`pool "${this.config.name}" cannot start: ${reason}`)
    this.scheduler.reclaim(thread)
    const calls = thread.calls.toArray()
    for (const call of calls) {
      const blame = this.culprits.get(call) ?? (calls.length === 1 && !thread.terminated ? reason : undefined)
      if (stuck) this.stopper.end(call, 'crashed', 'its thread is stuck in native code and could not be stopped')
      else if (call.stopReason) this.stopper.end(call, endingOfStopped(call))
      else this.stopper.end(call, blame === undefined ? 'lost' : 'crashed', blame ?? reason)
    }
    this.jobs?.threadEnded(thread, reason, stuck)
    if (stuck) this.events.stuck()
    if (this.offered !== undefined) this.threads.keepMinimum()
    this.afterProgress()
  }

  private takeOutcomes(thread: PoolThread, { rows, body }: MessageOf<'outcomes'>): void {
    const results: number[] = []
    let last: PoolCall | undefined
    for (let offset = 0; offset < rows.length; offset += OUTCOME_ROW) {
      const call = this.table.find(rows[offset]!, rows[offset + 1]!)
      results.push(call?.id ?? 0, rows[offset + 2]!, call?.stopReason === 'timeout' ? 1 : 0)
      if (!call) continue
      last = call
      this.table.remove(call)
      if (call.stopReason) this.stopper.forget(call)
    }
    if (!last) return
    if (!last.shared && thread.calls.size === 0) thread.stalled = false
    if (last.stopReason && !last.shared) void this.finishStopped(thread, last, results, body)
    else last.session.finish(results, body)
    this.stopper.endIfRetired(thread)
    this.afterProgress()
  }

  /** A stopped call's result says that its work is over, so the processes it started must end first. */
  private async finishStopped(thread: PoolThread, call: PoolCall, results: number[], body: Uint8Array): Promise<void> {
    await thread.endProcesses(performance.now() - (call.deadline - call.timeoutMs))
    thread.holds--
    call.session.finish(results, body)
    this.afterProgress()
  }

  private afterProgress(): void {
    this.scheduler.schedule()
    if (!this.scheduler.hasWaiting) this.events.room()
  }

  private takeContracts(thread: PoolThread, { contracts, taskId }: MessageOf<'contracts'>): void {
    thread.contracts = new Set(contracts)
    thread.taskId = taskId
    if (thread.state === 'starting') {
      thread.state = 'serving'
      thread.lastUsedAt = performance.now()
      this.threads.noteStart(true)
    }
    const served = this.threads.all.flatMap((other) => (other.state === 'serving' ? [...other.contracts] : []))
    const offer = [...new Set(served)].toSorted()
    if (thread.state === 'serving' && offer.join() !== this.offered) {
      this.offered = offer.join()
      this.events.contracts(offer)
    }
    this.afterProgress()
  }

  private failStart(message: string): void {
    this.threads.noteStart(false)
    if (this.offered === undefined) this.events.startFailed(message)
    else log().error({ pool: this.config.name }, message)
  }

  private takeCrash(thread: PoolThread, { slot, ticket, reason }: MessageOf<'crashed'>): void {
    const call = this.table.find(slot, ticket)
    thread.fate ??= 'crashed'
    log().error({ pool: this.config.name, tool: call && toolNameOf(call.contract) }, `replacing a thread: ${reason}`)
    if (thread.state === 'starting') {
      thread.terminate()
      return this.failStart(`pool "${this.config.name}" cannot start: ${reason}`)
    }
    if (call && !call.shared) {
      this.culprits.set(call, reason)
      return this.stopper.kill(thread)
    }
    if (call) this.stopper.end(call, 'crashed', reason)
    this.stopper.retire(thread)
    this.stopper.endIfRetired(thread)
  }

  private forward(thread: PoolThread, message: MessageOf<'ask' | 'note' | 'missing' | 'pong'>): void {
    const call = message.type === 'pong' ? undefined : this.table.find(message.slot, message.ticket)
    if (!call) return
    const { id, session } = call
    if (message.type === 'missing') {
      if (call.stopReason && !call.shared) thread.holds--
      this.stopper.end(call, 'refused')
    } else if (message.type === 'note') {
      const { topic, json } = message
      if (topic === 'cancel' || !session.channel.congested) session.send({ type: 'note', id, topic, json })
    } else if (message.type === 'ask') {
      if (call.openAsks++ === 0) thread.askingCalls++
      session.send({ type: 'ask', id, request: message.request, topic: message.topic, json: message.json })
      if (!call.shared && this.scheduler.reclaim(thread).length > 0) this.scheduler.schedule()
    }
  }

  private async unload(thread: PoolThread, waitMs: number): Promise<void> {
    thread.state = 'retiring'
    thread.post({ type: 'unload' })
    await Promise.race([new Promise<void>((resolve) => this.unloading.set(thread, resolve)), delay(waitMs)])
    this.unloading.delete(thread)
    thread.terminate()
  }
}
