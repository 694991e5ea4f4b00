import { percentile } from '../harness/load.js'
import { benchPath } from '../harness/processes.js'
import { startHttpServer } from '../harness/serve.js'
import { monotonicMs } from '../tools.js'

/** Follows a worker's job through JetStream and `toolfleet serve`, as the console does. */
export async function start(options) {
  const pool = { plugins: [benchPath('job-plugin.js')] }
  const { origin, headers, stop } = await startHttpServer({ ...options, pool, config: { jobs: true } })
  const ask = async (path, init) => (await fetch(origin + path, { headers, ...init })).json()

  async function follow(seconds) {
    const { value: id } = await ask('/v1/tools/clock', { method: 'POST', body: JSON.stringify({ ms: seconds * 1000 }) })
    const delays = []
    for (let next = 0, status = 'running'; status === 'running'; ) {
      const output = await ask(`/v1/jobs/${id}/output?from=${next}&waitMs=1000`)
      for (const line of output.text.split('\n').filter(Boolean)) delays.push(monotonicMs() - Number(line))
      next = output.next
      status = output.job.status
    }
    return { p99: percentile(delays, 0.99) }
  }

  return { probes: { follow }, stop }
}
