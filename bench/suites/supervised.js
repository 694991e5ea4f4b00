import module from 'node:module'

export const title = 'Code Mode and jobs'

const PROGRAMS = [
  ['a trivial `run_code`', 'trivialProgram', { atMost: 10 }],
  ['1,000 sub-calls together', 'fanOutProgram', { atMost: 300 }],
  ['1,000 sub-calls one by one', 'loopProgram', { atMost: 300 }],
]

export async function run(bench) {
  const ours = await bench.system('toolfleet', { config: { mode: 'both' } })
  // DSH's code runtime does not load before Node 22.
  const dsh = module.stripTypeScriptTypes && (await bench.system('dsh', { codeMode: true }))
  for (const [label, workload, target] of PROGRAMS) {
    if (!bench.wants(label)) continue
    const [ms, peerMs] = await bench.measure('p50', [ours, workload], ...(dsh ? [[dsh, workload]] : []))
    bench.figure(label, 'ms', ms, target)
    if (dsh) bench.ratio(label, 'ms', ms, 'DSH', peerMs)
  }

  if (!bench.wants('job output')) return
  const [ms] = await bench.measure('p99', [await bench.system('job-follower'), 'follow'])
  bench.figure('job output reaches an HTTP follower, p99', 'ms', ms, { atMost: 100 })
}
