import { startWorker } from '../../worker/index.ts'
import { keepServing, type ServingOptions } from '../keep-serving.ts'
import { print } from '../output.ts'
import type { GlobalOptions } from '../run.ts'

export async function run(options: GlobalOptions & ServingOptions & { pool?: string[] }): Promise<void> {
  const worker = await startWorker(options.config, { pools: options.pool })
  const drained = keepServing(worker, options)
  print(`Serving ${worker.pools.length === 1 ? 'pool' : 'pools'} ${worker.pools.join(', ')} (pid ${process.pid}).`)
  await drained
}
