import type { JobRequest } from '../../shared/jobs/requests.ts'
import { NatsJobStore } from '../../shared/nats/job-store.ts'
import type { Fleet } from '../fleet.ts'
import type { Call } from '../pipeline/call.ts'
import { Jobs } from './jobs.ts'
import { MemoryJobStore } from './memory-store.ts'
import { jobTools } from './tools.ts'

const GUIDANCE =
  'A background job runs on after the call that started it, and nothing tells you when it ends. Check it with job_output, using wait: true when you have nothing else to do. Use job_kill on a job that you no longer need.'

/** Turns jobs on, with the broker's JetStream as their store if the coordinator is connected to one. */
export async function attachJobs(fleet: Fleet, inline: boolean): Promise<void> {
  const { ctx, pools, router } = fleet
  if (!inline) await pools.connect(fleet.config)
  const natsStore = pools.broker && new NatsJobStore(pools.broker, fleet.id)
  const jobs = new Jobs(fleet, natsStore ?? new MemoryJobStore())
  fleet.closers.push(() => jobs.close())
  natsStore?.onStop((stop) => jobs.hosted.stop(stop))
  await jobs.board.open()

  ctx.jobs.backend = jobs
  pools.embeddedJobs = jobs.hosted
  router.jobCounts = (agent) => jobs.counts(agent)
  router.requestHandlers.set('jobs', (call, data, signal) => answer(jobs, call, data as JobRequest, signal))
  ctx.on('fleet/agent-disposed', (agent, { keepJobs }) => keepJobs || jobs.disposeOwner(agent))
  ctx.systemPrompt.section({ name: 'tool:jobs', order: 106, text: GUIDANCE })
  for (const tool of jobTools(jobs)) ctx.tools.register(tool)
}

async function answer(jobs: Jobs, { agent }: Call, request: JobRequest, signal: AbortSignal): Promise<unknown> {
  const { op, id = '', reason, timeoutMs } = request
  const caller = request.asAgent ? agent : undefined
  if (op === 'confirm') return jobs.confirm(id, agent, signal)
  if (op === 'read') return jobs.read(id, caller)
  if (op === 'wait') return jobs.wait(id, timeoutMs!, caller, signal)
  await jobs.board.sync()
  if (op === 'list') return jobs.list(caller)
  return op === 'get' ? jobs.find(id, caller).snapshot() : jobs.kill(id, caller, reason).outcome
}
