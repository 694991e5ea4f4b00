// The calling process of one system. It starts the system, then runs each workload that its parent names.
import { applyLoad } from './load.js'

const [name, options] = JSON.parse(process.argv[2])
const { start } = await import(`../systems/${name}.js`)
const system = await start(options)

process.on('message', async ({ workload, seconds }) => {
  process.send(await (system.probes?.[workload]?.(seconds) ?? applyLoad(system, workload, seconds)))
})
process.on('disconnect', async () => {
  await system.stop()
  process.exit()
})
process.send('ready')
