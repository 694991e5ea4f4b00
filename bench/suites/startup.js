import { execFile } from 'node:child_process'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { createCoordinator } from '../../dist/api/index.js'
import { benchPath, CLI, startProgram, writeFiles } from '../harness/processes.js'
import { median } from '../harness/bench.js'
import { startFleet } from '../systems/toolfleet.js'
import { WORKLOADS } from '../workloads.js'
import { SHAPES } from './shapes.js'

export const title = 'Starting'

const RUNS = 11

// Extra certificates slow every start of Node alike, which would flatter the ratios.
const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined }

function node(args, { cwd, input } = {}) {
  return () => {
    const running = promisify(execFile)(process.execPath, args, { cwd, env, maxBuffer: 2 ** 30 })
    running.child.stdin.end(input)
    return running
  }
}

/** The median time of each job, interleaved, after a run that fills the caches. */
async function time(...jobs) {
  const samples = jobs.map(() => [])
  for (let run = 0; run <= RUNS; run++) {
    for (const [index, job] of jobs.entries()) {
      const startedAt = performance.now()
      const afterwards = await job()
      if (run > 0) samples[index].push(performance.now() - startedAt)
      if (typeof afterwards === 'function') await afterwards()
    }
  }
  return samples.map(median)
}

export async function run(bench) {
  const cwd = dirname(writeFiles({ 'notes.txt': 'one two three\n' }))
  await node([CLI, 'init'], { cwd })()
  const [bare, help, imported, called] = await time(
    node(['-e', '0']),
    node([CLI, '--help']),
    node([benchPath('../dist/api/tools.js')]),
    node([CLI, 'call', 'read_file', JSON.stringify({ path: join(cwd, 'notes.txt') })], { cwd }),
  )
  bench.ratio('`toolfleet --help`', 'ms', help, '`node -e 0`', bare, { atMost: 2 })
  bench.ratio('importing `toolfleet/tools`', 'ms', imported, '`node -e 0`', bare, { atMost: 2 })
  bench.ratio('an embedded `toolfleet call`', 'ms', called, '`node -e 0`', bare, { atMost: 10 })

  await timeLargeCommands(bench)
  await timeManyTools(bench)
  await timeWorker(bench)
}

async function timeLargeCommands(bench) {
  const { file } = await startFleet({ embedded: true })
  for (const workload of ['empty', 'text', 'numbers']) {
    const input = JSON.stringify(WORKLOADS[workload].args())
    const [ms] = await time(node([CLI, 'call', 'any', '-', '--json', '-c', file], { input }))
    bench.figure(`\`toolfleet call\` among 200 tools, ${SHAPES[workload]}`, 'ms', ms)
  }
}

async function timeManyTools(bench) {
  const starting = (extra) => async () => {
    const plugins = [{ name: benchPath('plugin.js'), config: { only: ['any'], extra } }]
    const { file } = await startFleet({ embedded: true, pool: { plugins } })
    await node([CLI, 'call', 'any', '-c', file])()
  }
  const [one, thousand] = await time(starting(0), starting(999))
  bench.figure('added to a start by 1,000 tools', 'ms', thousand - one, { atMost: 1000 })
}

async function timeWorker(bench) {
  const { file } = await startFleet({ broker: bench.broker, workers: 0 })
  const fleet = await createCoordinator(file)
  const [ms] = await time(async () => {
    const starting = startProgram([CLI, 'worker', '-c', file])
    const { isError, error } = await fleet.call('any', {})
    if (isError) throw new Error(error.message)
    return async () => (await starting).stop()
  })
  await fleet.close()
  bench.figure("from a worker's start to its first result", 'ms', ms, { atMost: 1000 })
}
