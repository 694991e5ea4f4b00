import { setTimeout as delay } from 'node:timers/promises'
import type { JobEnding, JobEvent, JobStop } from '../../shared/jobs/types.ts'
import { log } from '../../shared/log.ts'
import type { JobRoom } from '../bridge/job-room.ts'
import type { PoolThread } from './thread.ts'

/** How long a job whose processes were killed has to notice, and a thread to show that it still answers. */
const NOTICE_MS = 250

export interface JobThreads {
  /** The thread takes no more calls for as long as it has a job. */
  pinned(thread: PoolThread): void
  unpinned(thread: PoolThread): void
  retire(thread: PoolThread): void
  kill(thread: PoolThread): void
}

export interface JobHostOptions {
  room: JobRoom
  graceMs: number
  threads: JobThreads
  report(this: void, event: JobEvent): void
}

interface HostedJob {
  thread: PoolThread
  /** Present once it is being stopped. */
  graceTimer?: NodeJS.Timeout
  /** How it is recorded as having ended, whatever it says itself. */
  verdict?: { status: JobEnding; detail: string }
}

/** The jobs on a pool's threads. It keeps their threads for them, stops them, and ends those that die with one. */
export class JobHost {
  private readonly options: JobHostOptions
  private readonly jobs = new Map<string, HostedJob>()
  private readonly idleWaiters: (() => void)[] = []

  constructor(options: JobHostOptions) {
    this.options = options
  }

  take(thread: PoolThread, event: JobEvent): void {
    if (event.type === 'started') {
      this.jobs.set(event.id, { thread })
      thread.pins++
      this.options.threads.pinned(thread)
    }
    const job = this.jobs.get(event.id)
    if (!job) return
    if (event.type !== 'ended') this.options.report(event)
    else void this.finish(job, event)
  }

  /** First by its `cancel`, then after `graceMs` by ending its processes, and at last by ending its thread. */
  stop(stop: JobStop): void {
    const job = this.jobs.get(stop.id)
    if (!job || job.graceTimer) return
    job.thread.post({ type: 'stop-job', stop })
    job.graceTimer = setTimeout(() => void this.force(stop.id, job), this.options.graceMs)
  }

  /** Stops every job, and records each as `failed`: nobody asked for its end. */
  failAll(detail: string): void {
    for (const [id, job] of this.jobs) {
      if (!job.graceTimer) job.verdict = { status: 'failed', detail }
      this.stop({ id, reason: detail })
    }
  }

  threadEnded(thread: PoolThread, reason: string, stuck: boolean): void {
    for (const [id, job] of this.jobs) {
      if (job.thread !== thread) continue
      const killed = job.graceTimer !== undefined && !stuck
      const detail = killed ? 'it ignored cancel, so its thread was terminated' : reason
      this.end(job, { type: 'ended', id, status: killed ? 'killed' : 'failed', detail })
    }
  }

  /** Resolves at the next moment with no job. */
  idle(): Promise<void> {
    return this.jobs.size === 0 ? Promise.resolve() : new Promise((resolve) => this.idleWaiters.push(resolve))
  }

  private async finish(job: HostedJob, event: JobEvent & { type: 'ended' }): Promise<void> {
    // The end of a stopped job says that its work is over, so the processes it started must end first.
    if (job.graceTimer || event.status === 'failed') {
      clearTimeout(job.graceTimer)
      await job.thread.endJobProcesses(event.id)
    }
    this.end(job, event)
  }

  private end(job: HostedJob, event: JobEvent & { type: 'ended' }): void {
    if (!this.jobs.delete(event.id)) return
    const { room, report, threads } = this.options
    clearTimeout(job.graceTimer)
    job.thread.pins--
    room.giveBack()
    report({ ...event, ...job.verdict })
    threads.unpinned(job.thread)
    if (this.jobs.size === 0) for (const resolve of this.idleWaiters.splice(0)) resolve()
  }

  private async force(id: string, job: HostedJob): Promise<void> {
    const { thread } = job
    const { threads, graceMs } = this.options
    await thread.endJobProcesses(id)
    let answers = false
    thread.ping(() => (answers = true))
    await delay(NOTICE_MS)
    if (!this.jobs.has(id) || thread.state === 'dying') return
    log().warn({ job: id }, `job ${id} ignored cancel for ${graceMs} ms; ending its thread`)
    // Calls that share the thread finish first, unless it is blocked and they never would.
    threads.retire(thread)
    while (answers && thread.calls.size > 0) {
      answers = false
      thread.ping(() => (answers = true))
      await delay(NOTICE_MS)
    }
    if (this.jobs.has(id)) threads.kill(thread)
  }
}
