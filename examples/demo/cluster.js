import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { createCoordinator } from 'toolfleet'
import { startBroker } from '../../scripts/broker.js'
import { tour } from './tour.js'

const config = join(import.meta.dirname, 'cluster.yaml')
const cli = join(import.meta.dirname, '../../dist/cli/main.js')

const broker = await startBroker()
console.log(`nats-server: listening on ${broker.url} (pid ${broker.pid}).`)
process.env.NATS_URL = broker.url

const workers = [1, 2].map(startWorker)
process.on('exit', () => {
  for (const { child } of workers) child.kill()
})
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1))

await Promise.all(workers.map(({ serving }) => serving))
const fleet = await createCoordinator(config)
await tour(fleet)

console.log('\nStopping the workers and the broker')
await fleet.close()
for (const { child } of workers) child.kill()
await Promise.all(workers.map(({ exited }) => exited))
await broker.stop()

function startWorker(number) {
  const child = spawn(process.execPath, [cli, 'worker', '-c', config], { stdio: ['ignore', 'pipe', 'inherit'] })
  const exited = once(child, 'exit')
  const serving = new Promise((resolve, reject) => {
    child.stdout.on('data', (line) => resolve(process.stdout.write(`worker ${number}: ${String(line)}`)))
    child.once('exit', () => reject(new Error(`Worker ${number} exited before it served.`)))
  })
  return { child, serving, exited }
}
