import { type Context, Service } from '@deepseek-ai/cordis'
import type { ToolAgent } from '../../shared/contract/types.ts'
import type { Caller, JobRead, JobSnapshot, JobStart } from '../../shared/jobs/types.ts'
import { JOBS_OFF } from '../../shared/jobs/unavailable.ts'
import type { Jobs } from './jobs.ts'

declare module '@deepseek-ai/cordis' {
  interface Context {
    jobs: JobsService
  }

  interface Events {
    /** `owner` is absent for a job that has none, or that was started through another coordinator. */
    'fleet/job-done'(snapshot: JobSnapshot, owner: ToolAgent | undefined): unknown
    'fleet/jobs-changed'(owner: ToolAgent | undefined): unknown
  }
}

/** Code that was written for DSH would otherwise read `undefined` from the promise. */
const UNAWAITED: PropertyDescriptor = {
  get() {
    throw new TypeError('in a coordinator on NATS, jobs.read() gives a promise; await it')
  },
}

/** `ctx.jobs`. It is there even when jobs are off, so that a plugin that injects it loads, and `start` can say why not. */
export class JobsService extends Service {
  /** @internal Set under `jobs: true`. */
  backend: Jobs | undefined

  constructor(ctx: Context) {
    super(ctx, 'jobs')
  }

  /** Gives the job's id. The job runs in this process, where it can only be asked to stop. */
  start(spec: JobStart): string {
    return this.enabled().start(spec)
  }

  /** The caller's jobs and those with no owner, oldest first. */
  list(caller?: Caller): JobSnapshot[] {
    return this.backend?.list(caller) ?? []
  }

  get(id: string, caller?: Caller): JobSnapshot {
    return this.enabled().find(id, caller).snapshot()
  }

  /**
   * Consumes the new output of a job that has `readOutput`. Of any other it gives the final output, each time. It gives
   * a promise only in a coordinator on NATS, which cannot stop for the broker.
   */
  read(id: string, caller?: Caller): JobRead | Promise<JobRead> {
    const jobs = this.enabled()
    return (
      jobs.readNow(id, caller) ??
      Object.defineProperties(jobs.read(id, caller), { text: UNAWAITED, snapshot: UNAWAITED })
    )
  }

  kill(id: string, caller?: Caller, reason?: string): 'requested' | 'already-finished' {
    return this.enabled().kill(id, caller, reason).outcome
  }

  /** Gives the job as it is at its end, or after `timeoutMs`. */
  async wait(id: string, timeoutMs: number, caller?: Caller, signal?: AbortSignal): Promise<JobSnapshot> {
    return this.enabled().wait(id, timeoutMs, caller, signal)
  }

  onJobDone(listener: (snapshot: JobSnapshot, owner: ToolAgent | undefined) => unknown): () => void {
    return this.ctx.on('fleet/job-done', listener)
  }

  onJobsChanged(listener: (owner: ToolAgent | undefined) => unknown): () => void {
    return this.ctx.on('fleet/jobs-changed', listener)
  }

  /** Changes nothing: `jobs: true` is the controller of every agent. */
  attachController(_name: string): () => void {
    return () => undefined
  }

  private enabled(): Jobs {
    if (!this.backend) throw new Error(JOBS_OFF)
    return this.backend
  }
}
