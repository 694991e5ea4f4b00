import { once } from 'node:events'
import { hostname } from 'node:os'
import { loadConfig } from '../../../shared/config/load.ts'
import { newBootId } from '../../../shared/ids.ts'
import { localUser } from '../../../shared/local-user.ts'
import { Broker } from '../../../shared/nats/broker.ts'
import { OperationsBus } from '../../../shared/nats/operations.ts'
import { callRoll, type WorkerReport } from '../../../shared/nats/roll-call.ts'
import { SetupError } from '../../../shared/setup-error.ts'
import { createHost } from '../../../shared/wire/host.ts'
import type { ConfigSource } from '../../fleet.ts'
import { type OperationName, operationNamed, type ParamsOf, type ResultOf } from '../catalog.ts'
import { WATCH_PARAMS, type WatchParams } from '../live/watch.ts'
import { type Asker, checkedParams, mergeAnswers } from '../operation.ts'
import { readParams } from '../params.ts'
import { Peers } from '../remote/peers.ts'
import type { LogList, WithWarnings, WorkerList } from '../types.ts'
import { JobsOverNats } from './jobs-over-nats.ts'
import type { Operator } from './operator.ts'

const NO_COORDINATOR = 'No coordinator answered. If one is running, check that it has the same "nats" and "namespace".'

export class NatsOperator implements Operator {
  readonly jobs: JobsOverNats
  private readonly bus: OperationsBus
  private readonly peers: Peers
  private readonly asker: Asker = { name: `operator:${localUser()}@${hostname()}` }

  static async connect(source: ConfigSource): Promise<NatsOperator> {
    const { nats, namespace, limits, file } = await loadConfig(source, 'operator')
    if (!nats) {
      throw new SetupError(
        `${file ?? 'The config'} has no "nats", so there is no broker to ask. Go through "toolfleet serve", with --url.`,
      )
    }
    const id = newBootId()
    const [name, { warn }] = [`toolfleet operator ${id}`, createHost()]
    const broker = await Broker.connect({ nats, namespace, name, workerLostMs: limits.workerLostMs, warn })
    const operator = new NatsOperator(new OperationsBus(broker, id))
    try {
      await operator.bus.confirm('ask')
    } catch (error) {
      await operator.close()
      throw error
    }
    return operator
  }

  private constructor(bus: OperationsBus) {
    this.bus = bus
    this.peers = new Peers(bus)
    this.jobs = new JobsOverNats(bus.broker, this.peers, this.asker)
  }

  async ask<Name extends OperationName>(name: Name, given: ParamsOf<Name> = {}): Promise<WithWarnings<ResultOf<Name>>> {
    const operation = operationNamed(name)!
    const params = checkedParams(operation, given)
    const settles = (answer: unknown) => operation.settles?.(answer, params) === true
    const [{ answers, replied, warnings }, roll] = await Promise.all([
      this.peers.gather(name, params, this.asker, { settles, expectsOne: name !== 'workers' }),
      name === 'workers' ? callRoll(this.bus) : undefined,
    ])
    if (roll) answers.push(unlisted(roll, answers as WorkerList[]))
    else if (replied === 0 && warnings.length === 0) warnings.push(NO_COORDINATOR)
    return mergeAnswers(operation, answers, params, warnings) as WithWarnings<ResultOf<Name>>
  }

  async followLogs(given: WatchParams, take: (batch: LogList) => void, signal: AbortSignal): Promise<void> {
    const params = readParams(WATCH_PARAMS, { ...given, topics: 'logs' })
    const unwatch = this.peers.watch(params, this.asker, (_coordinator, { logs }) => logs && take(logs))
    if (!signal.aborted) await once(signal, 'abort')
    unwatch()
  }

  close(): Promise<void> {
    this.jobs.close()
    this.peers.close()
    return this.bus.broker.close()
  }
}

/** The workers that answered for themselves, and that no coordinator has told of. */
function unlisted(roll: Map<string, WorkerReport>, lists: WorkerList[]): WorkerList {
  const listed = new Set(lists.flatMap(({ workers }) => workers.map(({ id }) => id)))
  const workers = [...roll]
    .filter(([id]) => !listed.has(id))
    .map(([id, { pool, host, pid, draining, threads, busyThreads, calls }]) => ({
      id,
      pool,
      host,
      pid,
      state: draining ? ('draining' as const) : ('serving' as const),
      embedded: false,
      threads,
      busyThreads,
      calls,
    }))
  return { workers, pools: workers.map(({ pool }) => ({ name: pool, queued: 0 })) }
}
