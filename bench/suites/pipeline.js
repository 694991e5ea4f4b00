export const title = 'The pipeline, in process'

export async function run(bench) {
  const ours = await bench.system('in-process')
  const dsh = await bench.system('dsh', { only: ['small', 'doc', 'any'] })
  await bench.compare('small', 'rate', [ours, 'small'], ['DSH', dsh, 'small', { atLeast: 30 }])
  await bench.compare('doc', 'rate', [ours, 'doc'], ['DSH', dsh, 'doc', { atLeast: 15 }])

  const crowded = await bench.system('in-process', { extraTools: 5000, agents: 10_000 })
  await bench.compare(
    'a call among 5,000 tools and 10,000 agents',
    'micros',
    [crowded, 'small'],
    ['one agent', ours, 'small', { atMost: 1.2 }],
  )

  const policed = await bench.system('in-process', { policies: 3 })
  const [withPolicies, without] = await bench.measure('micros', [policed, 'small'], [ours, 'small'])
  bench.figure('added by three pass-through policies', 'micros', withPolicies - without, { atMost: 2 })
}
