export const title = 'Other shapes of call'

export const SHAPES = {
  empty: 'empty arguments',
  text: '1 MiB of non-ASCII text',
  numbers: '100,000 numbers',
  changingKeys: 'maps with ever-changing keys',
  manyTools: '200 tools in one stream',
  failing: 'mostly failing calls',
}

export async function run(bench) {
  const overNats = await bench.system('toolfleet')
  const embedded = await bench.system('toolfleet', { embedded: true })
  const moleculer = await bench.system('moleculer')
  for (const [workload, label] of Object.entries({ small: 'small', ...SHAPES })) {
    if (!bench.wants(label)) continue
    const [nats, ipc, peer] = await bench.measure(
      'rate',
      [overNats, workload],
      [embedded, workload],
      [moleculer, workload],
    )
    bench.ratio(`${label}, NATS`, 'rate', nats, 'Moleculer', peer, { atLeast: 1 })
    bench.ratio(`${label}, embedded`, 'rate', ipc, 'Moleculer', peer, { atLeast: 1 })
  }
}
