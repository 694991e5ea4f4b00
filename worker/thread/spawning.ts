import childProcess from 'node:child_process'
import { syncBuiltinESMExports } from 'node:module'
import { callMarker, jobMarker, OWNER_VARIABLE } from '../../shared/process/spawned.ts'
import { currentJob } from './jobs-service.ts'
import type { Outbox } from './outbox.ts'
import type { Runner } from './runner.ts'
import { currentCall } from './thread-call.ts'

type AnyFunction = (this: unknown, ...args: unknown[]) => unknown

/**
 * Puts the marker of the current call in the environment of each process that this thread starts, even if the tool gives
 * it an environment of its own. Stopping one call can then end its processes and spare those of the others.
 */
export function markSpawnedProcesses(threadMarker: string, runner: Runner, outbox: Outbox): void {
  process.env[OWNER_VARIABLE] = threadMarker

  function marker(): string {
    const job = currentJob.getStore()
    if (job?.isLive) return jobMarker(threadMarker, job.id)
    const origin = currentCall.getStore()
    // A queue inside a library can run one call's work in the context of an earlier call.
    const call = origin && !origin.ended ? origin : (runner.dedicated ?? origin)
    if (!call) return `${threadMarker}plugin.`
    if (!call.hasSpawned) outbox.post({ type: 'spawning', slot: call.slot, ticket: call.ticket })
    call.hasSpawned = true
    return callMarker(threadMarker, call.ticket)
  }

  // Every asynchronous way to start a process ends in this method.
  wrap(childProcess.ChildProcess.prototype, 'spawn', (args, proceed) => {
    const options = args[0] as { envPairs?: string[] }
    const others = options.envPairs?.filter((pair) => !pair.startsWith(`${OWNER_VARIABLE}=`)) ?? []
    options.envPairs = [...others, `${OWNER_VARIABLE}=${marker()}`]
    return proceed(args)
  })

  for (const name of ['spawnSync', 'execSync', 'execFileSync']) {
    wrap(childProcess, name, (args, proceed) => {
      const ambient = process.env[OWNER_VARIABLE] ?? threadMarker
      const mark = { [OWNER_VARIABLE]: marker() }
      Object.assign(process.env, mark)
      try {
        return proceed(args.map((arg) => (hasEnvironment(arg) ? { ...arg, env: { ...arg.env, ...mark } } : arg)))
      } finally {
        process.env[OWNER_VARIABLE] = ambient
      }
    })
  }
  syncBuiltinESMExports()
}

function hasEnvironment(options: unknown): options is { env: object } {
  return Boolean((options as { env?: unknown } | null | undefined)?.env)
}

function wrap(
  owner: object,
  name: string,
  around: (args: unknown[], proceed: (args: unknown[]) => unknown) => unknown,
): void {
  const methods = owner as Record<string, AnyFunction>
  const original = methods[name]!
  methods[name] = function (...args) {
    return around(args, (passed) => original.apply(this, passed))
  }
}
